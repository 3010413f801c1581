use super::{Class, Classifier, Lesson, Shape, Trainer, classify, cpu, direction_in, reference};
use crate::backend::cpu::Simd;
use crate::features::{Keypoint, hessian};
use crate::frame::{Format, Frame, PixelFormat};
use crate::harness::{agree, dead_leaves, frame_of};
use crate::pyramid::{DevicePyramid, Pyramid};
use crate::{Backend, Device};

fn detected(frame: &Frame, most: usize) -> (Pyramid, Vec<Keypoint>) {
    let simd = Simd::available()[0];
    let (pyramid, mut detector) =
        (Pyramid::of(simd, &frame.view().unwrap()), hessian::Cpu::new(simd, frame.format(), most));
    detector.detect(&pyramid);
    (pyramid, detector.keypoints)
}

fn lesson(pyramid: &Pyramid, keypoints: &[Keypoint], [ferns, tests, views]: [u32; 3]) -> Lesson {
    let classes = keypoints.iter().map(|keypoint| Class {
        landmark: direction_in(Simd::available()[0], pyramid, keypoint),
        slant: [[1.1, 0.05], [0.05, 0.91]],
    });
    Lesson::new(classes.collect(), Shape { classes: 0, ferns, tests, views })
}

#[test]
fn versions_agree() {
    let (format, scene) = (Format::new(PixelFormat::Gray8, 283, 151), dead_leaves(283, 151, 1));
    let frame = frame_of(&format, |x, y| scene[(x, y)]);
    let (pyramid, keypoints) = detected(&frame, 150);
    for (classes, counts) in [(2, [1, 1, 1]), (37, [35, 5, 13]), (131, [3, 9, 3])] {
        let lesson = lesson(&pyramid, &keypoints[..classes], counts);
        let table = reference::train(&lesson, &pyramid);
        agree(
            counts,
            &table,
            |simd| cpu::train(simd, &lesson, &pyramid),
            |gpu, _| {
                let mut trainer = Trainer::new(gpu, lesson.shape)?;
                // Twice, since no count of one model may linger in the next.
                trainer.train(&lesson, &pyramid)?;
                Ok(trainer.train(&lesson, &pyramid)?.to_vec())
            },
        );

        let ferns = lesson.into_model(table);
        let verdicts: Vec<_> = keypoints
            .iter()
            .map(|keypoint| reference::classify(&ferns, &pyramid, keypoint))
            .collect();
        let on_cpu = |simd| classify(simd, &ferns, &pyramid, &keypoints);
        agree(counts, &verdicts, on_cpu, |gpu, stream| {
            let (pyramid, detector) =
                (DevicePyramid::of(gpu, &frame, stream)?, hessian::Cuda::new(gpu, &format, 150)?);
            let mut classifier = Classifier::new(gpu, &ferns, &detector)?;
            detector.queue(&pyramid)?;
            classifier.queue(&pyramid, &detector)?;
            Ok(classifier.verdicts.fetch(stream, keypoints.len())?.to_vec())
        });
    }
}

#[test]
fn classes_are_recognised_in_a_turned_and_dimmed_picture() {
    let (format, scene) = (Format::new(PixelFormat::Gray8, 256, 256), dead_leaves(256, 256, 2));
    let (pyramid, keypoints) = detected(&frame_of(&format, |x, y| scene[(x, y)]), 100);
    let ferns = lesson(&pyramid, &keypoints, [30, 9, 500])
        .train(&Device::open(Backend::Cpu).unwrap(), &pyramid)
        .unwrap();
    let (turned, seen) = detected(&frame_of(&format, |x, y| scene[(y, 255 - x)].scaled(0.4)), 100);
    let verdicts = classify(Simd::available()[0], &ferns, &turned, &seen);
    let right = seen.iter().zip(verdicts).filter(|(keypoint, verdict)| {
        let ([x, y], [own_x, own_y]) =
            (keypoint.position(), ferns.classes[verdict.classes.get().unwrap().0].place);
        (y - own_x).hypot(255.0 - x - own_y) < 3.0
    });
    assert!(right.count() >= 60);
}
