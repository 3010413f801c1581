use fastrand::Rng;
use image::{GrayImage, Luma, imageops};

use super::homography::{self, Homography, Point};
use super::{CpuKernels, MatchParams, Matcher, Sighting, Target, nearest};
use crate::backend::cpu::Simd;
use crate::backend::cuda::DeviceBuffer;
use crate::features::surf::Descriptor;
use crate::frame::{Format, PixelFormat};
use crate::harness::{agree, dead_leaves, frame_of, grey};
use crate::pyramid::Pyramid;

#[test]
fn neighbour_versions_agree() {
    let mut rng = Rng::with_seed(1);
    for (queries, candidates) in [(1, 0), (3, 1), (9, 2), (70, 301)] {
        let mut random = |count| {
            (0..count)
                .map(|_| std::array::from_fn(|_| rng.i8(-32..=32)))
                .collect::<Vec<Descriptor>>()
        };
        let (queries, mut candidates) = (random(queries), random(candidates));
        if let [first, .., last] = &mut candidates[..] {
            (*first, *last) = (queries[0], queries[0]);
        }
        let on_cpu = |simd| {
            let mut found = Vec::new();
            nearest::find(simd, &queries, &candidates, &mut found);
            found
        };
        agree(
            candidates.len(),
            &nearest::reference::find(&queries, &candidates),
            on_cpu,
            |gpu, stream| {
                let (count, candidates) = (
                    DeviceBuffer::from_slice(gpu, &[candidates.len() as u32])?,
                    DeviceBuffer::from_slice(gpu, &candidates)?,
                );
                Ok(nearest::Cuda::new(gpu, &queries)?.find(stream, &candidates, &count)?.to_vec())
            },
        );
    }
}

fn poster(width: u32, height: u32, seed: u64) -> GrayImage {
    let leaves = dead_leaves(240, 180, seed);
    let small = GrayImage::from_fn(240, 180, |x, y| {
        Luma([(leaves[(x as usize, y as usize)].y * 255.0) as u8])
    });
    imageops::resize(&small, width, height, imageops::FilterType::CatmullRom)
}

/// Looks for `wanted` in a cluttered frame that shows `shown` at the given corners.
fn look_for(wanted: &GrayImage, shown: &GrayImage, corners: [[f64; 2]; 4]) -> Vec<Sighting> {
    let [right, bottom] = [shown.width(), shown.height()].map(|side| f64::from(side - 1));
    let own = [[0.0, 0.0], [right, 0.0], [right, bottom], [0.0, bottom]];
    let back: Homography =
        homography::fit(corners.iter().zip(own).map(|(&from, to)| (from.into(), to.into(), 1.0)))
            .unwrap();
    let (format, clutter, simd) =
        (Format::new(PixelFormat::Nv12, 640, 480), dead_leaves(640, 480, 99), Simd::available()[0]);
    let frame = frame_of(&format, |x, y| {
        let place = homography::apply(&back, Point::new(x as f64, y as f64));
        imageops::interpolate_bilinear(shown, place.x as f32, place.y as f32)
            .map_or(clutter[(x, y)], |pixel| grey(0.1 + f32::from(pixel[0]) / 400.0))
    });
    let (targets, params) = ([Target::new("poster", wanted, simd)], MatchParams::default());
    let mut matcher =
        Matcher::new(CpuKernels::new(simd, &format, &params, &targets), targets.into(), &params);
    matcher.advance(&Pyramid::of(simd, &frame.view().unwrap()), 0).unwrap()
}

const TILTED: [[f64; 2]; 4] = [[150.0, 90.0], [500.0, 130.0], [480.0, 370.0], [130.0, 400.0]];
const TURNED: [[f64; 2]; 4] = [[470.0, 300.0], [250.0, 420.0], [160.0, 250.0], [380.0, 130.0]];

#[test]
fn a_target_of_any_size_is_placed_in_its_own_pixels() {
    for ((width, height), truth) in
        [((480, 360), TILTED), ((200, 150), TURNED), ((2000, 1500), TILTED)]
    {
        let picture = poster(width, height, 1);
        let [found] = &look_for(&picture, &picture, truth)[..] else {
            panic!("{width}x{height} was not found")
        };
        assert_eq!(found.size, [width, height]);
        let mapped = homography::apply(
            &Homography::from_row_slice(&found.homography),
            Point::new(f64::from(width - 1), 0.0),
        );
        assert!((mapped - Point::from(truth[1])).norm() < 1.0, "{width}x{height}: {mapped}");
        for (corner, truth) in found.corners.iter().zip(truth) {
            assert!(
                (Point::from(corner.map(f64::from)) - Point::from(truth)).norm() < 1.0,
                "{found:?}"
            );
        }
    }
}

#[test]
fn an_absent_or_mirrored_target_is_not_reported() {
    let shown = poster(480, 360, 1);
    for wanted in [poster(480, 360, 2), poster(480, 360, 3), imageops::flip_horizontal(&shown)] {
        assert_eq!(look_for(&wanted, &shown, TILTED), []);
    }
}
