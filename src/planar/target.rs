//! A picture to look for, with its keypoints.

use std::path::Path;

use image::GrayImage;
use image::imageops::{self, FilterType};

use super::homography::Homography;
use crate::backend::cpu::Simd;
use crate::features::surf::{self, Descriptor};
use crate::features::{Keypoint, hessian};
use crate::frame::{Format, Layout, PixelFormat, View, open_picture};
use crate::pyramid::Pyramid;
use crate::{Error, Result};

/// Pictures are resized so that their longer side lies in this range.
const WORKING_SIDES: (u32, u32) = (480, 1024);
const MOST_KEYPOINTS: usize = 1500;
const FEWEST_KEYPOINTS: usize = 16;
/// Weaker blobs may be noise, which no other photograph of the target would repeat.
const DISTINCT: f32 = 3.0;

pub(crate) struct Target {
    pub name: String,
    pub(super) size: [u32; 2],
    /// From the picture as given to the resized one, in which the keypoints lie.
    pub(super) to_working: Homography,
    pub(super) keypoints: Vec<Keypoint>,
    pub(super) descriptors: Vec<Descriptor>,
}

impl Target {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let target = Self::new(&name, &open_picture(path)?.into_luma8(), Simd::detect()?);
        match target.keypoints.iter().filter(|keypoint| keypoint.strength > DISTINCT).count() {
            FEWEST_KEYPOINTS.. => Ok(target),
            count => Err(Error::Media(format!(
                "the target {} has too few features to be found ({count} keypoints, and \
                 {FEWEST_KEYPOINTS} are needed); use a sharp picture with more texture",
                path.display()
            ))),
        }
    }

    /// This runs on the CPU for either backend, since both compute the same keypoints.
    pub fn new(name: &str, picture: &GrayImage, simd: Simd) -> Self {
        let size = [picture.width(), picture.height()];
        let longer = size[0].max(size[1]);
        let factor = f64::from(longer.clamp(WORKING_SIDES.0, WORKING_SIDES.1)) / f64::from(longer);
        let [width, height] = size.map(|side| ((f64::from(side) * factor).round() as u32).max(1));
        let working = imageops::resize(picture, width, height, FilterType::CatmullRom);
        let [across, down] =
            [f64::from(width) / f64::from(size[0]), f64::from(height) / f64::from(size[1])];
        let to_working = Homography::new(
            across,
            0.0,
            (across - 1.0) / 2.0,
            0.0,
            down,
            (down - 1.0) / 2.0,
            0.0,
            0.0,
            1.0,
        );

        let format = Format::new(PixelFormat::Gray8, width as usize, height as usize);
        let view = View::new(&format, Layout::new([0; 3], [format.width; 3]), &working);
        let mut detector = hessian::Cpu::new(simd, &format, MOST_KEYPOINTS);
        detector.detect(&Pyramid::of(simd, &view));
        let mut descriptors = Vec::new();
        surf::describe(simd, &detector.integrals, &mut detector.keypoints, &mut descriptors);
        Self { name: name.to_owned(), size, to_working, keypoints: detector.keypoints, descriptors }
    }
}
