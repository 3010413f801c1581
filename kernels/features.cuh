// Keypoints, descriptors and the integral images that they come from (src/features).
#pragma once
#include "math.cuh"

constexpr int OCTAVES = 5;

// Sums of all pixels above and left of each corner. They may wrap: differences stay right.
struct Integral {
    u32* sums;
    int width, height;
};

struct Integrals {
    Integral at[OCTAVES];
};

struct Keypoint {
    float x, y, sigma, strength;
    u32 origin;
    float direction[2];
};

// 64 signed bytes.
struct Descriptor {
    int4 parts[4];
};
