//! `owlight bench --papers`: single methods, on the loads by which they are usually compared.

use std::time::Duration;

use crate::backend::Workload;
use crate::cli::print;
use crate::ferns::Shape;
use crate::planar::loads;
use crate::scene::{self, Scene, Size};
use crate::{Device, Engine, EnhanceMode, Frame, MatchParams, Result, Settings, probe, segment};

pub fn time(device: &Device, duration: Duration, json: bool) -> Result<()> {
    let frame = |width, height| Scene::new(Size(width, height)).frame(0, device);
    let target = scene::target(device, &MatchParams::default())?;
    let training = |[classes, views, ferns, tests]: [u32; 4]| {
        loads::training(device, &target, Shape { classes, views, ferns, tests })
    };
    let all = [
        ("MSRCR, 2048x2048, there and back", "frames", enhancing(device, frame(2048, 2048)?)?),
        (
            "exhaustive Hough, 512x512, 32 radii",
            "centres",
            probe::search_load(device, &frame(512, 512)?)?,
        ),
        #[cfg(feature = "surf")]
        (
            "SURF detection and description, 1080p",
            "points",
            loads::describing(device, &frame(1920, 1080)?)?,
        ),
        #[cfg(feature = "surf")]
        (
            "SURF detection and description, 800x480",
            "points",
            loads::describing(device, &frame(800, 480)?)?,
        ),
        #[cfg(feature = "surf")]
        ("two nearest of 2000 descriptors", "queries", loads::matching(device)?),
        ("Ferns, 100 classes, 250 views, 400 x 8", "bytes", training([100, 250, 400, 8])?),
        ("Ferns, 400 classes, 10000 views, 30 x 12", "bytes", training([400, 10_000, 30, 12])?),
        ("3D GrabCut, 256x256x256, all iterations", "voxels", segment::phantom_load(device, 256)),
    ];
    for (name, unit, work) in all {
        let (median, produced) = super::median_time(work, duration)?;
        let median = median.as_secs_f64() * 1e3;
        print(match json {
            true => serde_json::json!({"load": name, "p50_ms": median, unit: produced}).to_string(),
            false => format!("{name:<42}{median:>10.3} ms  for {produced} {unit}"),
        })?;
    }
    Ok(())
}

fn enhancing(device: &Device, frame: Frame) -> Result<Workload> {
    let mut settings = Settings::default();
    (settings.enhance.enabled, settings.enhance.mode, settings.engine.slots) =
        (true, EnhanceMode::Msrcr, 1);
    let (mut engine, mut numbers) = (Engine::on(device, &settings)?, 0..);
    Ok(Box::new(move || {
        engine.submit(frame.clone(), numbers.next().unwrap_or(0))?;
        Ok(engine.take()?.iter().len())
    }))
}
