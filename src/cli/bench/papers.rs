//! `owlight bench --papers`: single methods, on the loads by which they are usually compared.

use std::time::{Duration, Instant};

use crate::cli::print;
use crate::ferns::Shape;
use crate::planar::loads;
use crate::scene::{self, Scene, Size};
use crate::{Device, MatchParams, Result, probe};

pub fn time(device: &Device, duration: Duration, json: bool) -> Result<()> {
    let frame = |width, height| Scene::new(Size(width, height)).frame(0, device);
    let target = scene::target(device, &MatchParams::default())?;
    let training = |[classes, views, ferns, tests]: [u32; 4]| {
        loads::training(device, &target, Shape { classes, views, ferns, tests })
    };
    let all = [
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
        ("two nearest of 2000 descriptors", "queries", loads::matching(device)?),
        ("Ferns, 100 classes, 250 views, 400 x 8", "bytes", training([100, 250, 400, 8])?),
        ("Ferns, 400 classes, 10000 views, 30 x 12", "bytes", training([400, 10_000, 30, 12])?),
    ];
    for (name, unit, mut work) in all {
        let (produced, start, mut times) = (work()?, Instant::now(), Vec::new());
        while times.is_empty() || start.elapsed() < duration {
            let before = Instant::now();
            work()?;
            times.push(before.elapsed());
        }
        times.sort_unstable();
        let median = times[times.len() / 2].as_secs_f64() * 1e3;
        print(match json {
            true => serde_json::json!({"load": name, "p50_ms": median, unit: produced}).to_string(),
            false => format!("{name:<42}{median:>10.3} ms  for {produced} {unit}"),
        })?;
    }
    Ok(())
}
