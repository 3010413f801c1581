use fastrand::Rng;

use super::surf::Descriptor;
use super::{Keypoint, hessian, surf};
use crate::backend::cpu::Simd;
use crate::frame::{Format, Frame, PixelFormat};
use crate::harness::{SIZES, agree, dead_leaves, frame_of, grey};
use crate::pyramid::{self, DevicePyramid, Pyramid};

fn on_cpu(simd: Simd, frame: &Frame, most: usize) -> Vec<(Keypoint, Descriptor)> {
    let (mut detector, mut descriptors) =
        (hessian::Cpu::new(simd, frame.format(), most), Vec::new());
    detector.detect(&Pyramid::of(simd, &frame.view().unwrap()));
    surf::describe(simd, &detector.integrals, &mut detector.keypoints, &mut descriptors);
    detector.keypoints.into_iter().zip(descriptors).collect()
}

fn check(frame: &Frame, most: usize) -> Vec<Keypoint> {
    let (format, pyramid) = (frame.format(), pyramid::reference::build(&frame.view().unwrap()));
    let mut keypoints = hessian::reference::detect(format, &pyramid, most);
    let descriptors: Vec<_> = keypoints
        .iter_mut()
        .map(|keypoint| surf::reference::describe(&pyramid, keypoint))
        .collect();
    let reference: Vec<_> = keypoints.iter().copied().zip(descriptors).collect();
    agree(
        (format, most),
        &reference,
        |simd| on_cpu(simd, frame, most),
        |gpu, stream| {
            let (pyramid, detector) =
                (DevicePyramid::of(frame, stream)?, hessian::Cuda::new(gpu, format, most)?);
            let describer = surf::Cuda::new(gpu, &detector)?;
            // Twice, since nothing of one frame may linger in the next.
            for _ in 0..2 {
                detector.queue(&pyramid)?;
                describer.queue(stream, &detector)?;
            }
            let both = detector
                .keypoints
                .device
                .to_vec(stream)
                .into_iter()
                .zip(describer.descriptors.to_vec(stream));
            Ok(both.take(detector.count.device.to_vec(stream)[0] as usize).collect())
        },
    );
    keypoints
}

#[test]
fn versions_agree_on_clutter() {
    for ((width, height), most) in
        SIZES.into_iter().chain([(283, 151); 2]).zip([500, 500, 500, 500, 500, 500, 50])
    {
        let scene = dead_leaves(width, height, 1);
        let found = check(
            &frame_of(&Format::new(PixelFormat::Gray8, width, height), |x, y| scene[(x, y)]),
            most,
        );
        assert!(width < 200 || found.len() >= 50);
    }
}

#[test]
fn versions_agree_on_noise_and_on_ties() {
    let (format, mut rng) = (Format::new(PixelFormat::Gray8, 150, 97), Rng::with_seed(1));
    for frame in [
        frame_of(&format, |_, _| grey(rng.f32())),
        frame_of(&format, |x, y| grey(((x / 8 + y / 8) % 2) as f32)),
    ] {
        let found = check(&frame, 60);
        let inside = |keypoint: &Keypoint| {
            (0.0..150.0).contains(&keypoint.position()[0])
                && (0.0..97.0).contains(&keypoint.position()[1])
        };
        assert!(!found.is_empty() && found.iter().all(inside));
    }
}

#[test]
fn a_blob_is_placed_to_a_fraction_of_a_pixel_and_its_scale_follows_its_size() {
    let scale_of = |sigma: f32| {
        let blob = |x: usize, y: usize| {
            grey(
                (-((x as f32 - 140.3).powi(2) + (y as f32 - 131.6).powi(2))
                    / (2.0 * sigma * sigma))
                    .exp(),
            )
        };
        let (strongest, _) = on_cpu(
            Simd::available()[0],
            &frame_of(&Format::new(PixelFormat::Gray8, 280, 260), blob),
            10,
        )[0];
        let [x, y] = strongest.position();
        assert!((x - 140.3).hypot(y - 131.6) < 0.1 * sigma, "sigma {sigma}: at {x}, {y}");
        strongest.scale() / sigma
    };
    assert!(
        [5.0, 7.0, 12.0].iter().all(|&sigma| (scale_of(sigma) / scale_of(3.5) - 1.0).abs() < 0.15)
    );
}
