// What a .cu file needs in order to compile as host C++. The threads of a block are fibres
// (fibres.cpp), so barriers and warp exchanges work; blocks run one after another.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <tuple>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

struct Dim3 {
    unsigned x, y, z;
};

struct alignas(16) int4 {
    int x, y, z, w;
};

extern Dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace standin {

using Work = std::function<void()>;

// Copies a launch's arguments, as the driver does, and returns the body of one thread.
using Binder = std::function<Work(void**)>;

void register_kernel(const std::string& name, Binder binder);
void run_grid(Dim3 grid, Dim3 block, const Work& thread);
int block_barrier(bool vote);
uint64_t warp_exchange(uint64_t value, unsigned source_lane);
unsigned own_lane();

template <typename T>
T copy_of(const void* place) {
    T value;
    std::memcpy(&value, place, sizeof value);
    return value;
}

template <typename... Arguments, size_t... At>
Work with_arguments(void (*kernel)(Arguments...), void** places, std::index_sequence<At...>) {
    std::tuple<Arguments...> arguments{copy_of<Arguments>(places[At])...};
    return [=] { std::apply(kernel, arguments); };
}

template <typename... Arguments>
bool enrol(const char* name, void (*kernel)(Arguments...)) {
    register_kernel(name, [=](void** places) {
        return with_arguments(kernel, places, std::index_sequence_for<Arguments...>());
    });
    return true;
}

} // namespace standin

inline void __syncthreads() {
    standin::block_barrier(false);
}
inline int __syncthreads_count(bool vote) {
    return standin::block_barrier(vote);
}
inline void __syncwarp() {
    standin::warp_exchange(0, 0);
}

template <typename T>
T __shfl_sync(unsigned, T value, unsigned lane) {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    bits = standin::warp_exchange(bits, lane % 32);
    return standin::copy_of<T>(&bits);
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, unsigned distance) {
    return __shfl_sync(mask, value, standin::own_lane() ^ distance);
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
    const unsigned lane = standin::own_lane();
    return __shfl_sync(mask, value, lane >= distance ? lane - distance : lane);
}

template <typename T>
T min(T a, T b) {
    return b < a ? b : a;
}

template <typename T>
T max(T a, T b) {
    return a < b ? b : a;
}

template <typename T>
T atomicAdd(T* place, T value) {
    return std::exchange(*place, *place + value);
}

template <typename T>
T atomicMax(T* place, T value) {
    return std::exchange(*place, max(*place, value));
}

template <typename T>
T atomicOr(T* place, T value) {
    return std::exchange(*place, *place | value);
}

inline int __float_as_int(float value) {
    return standin::copy_of<int>(&value);
}
inline float __int_as_float(int bits) {
    return standin::copy_of<float>(&bits);
}

inline unsigned __usad(unsigned a, unsigned b, unsigned sum) {
    return max(a, b) - min(a, b) + sum;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return (uint64_t(high) << 32 | low) >> shift % 32;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choices) {
    unsigned word = 0;
    for (int at = 0; at < 4; at++)
        word |= ((uint64_t(high) << 32 | low) >> (choices >> 4 * at & 7) * 8 & 0xff) << 8 * at;
    return word;
}

inline int __dp4a(int a, int b, int sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += int8_t(a >> shift) * int8_t(b >> shift);
    return sum;
}
