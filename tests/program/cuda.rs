//! The program on the stand-in driver, which counts what crosses the bus and can fail on request.

use std::process::Command;

use serde_json::Value;

use crate::standin;
use crate::workshop::{Workshop, fail, number, succeed};

pub fn on_standin(shop: &Workshop, arguments: &str) -> Command {
    let mut command = shop.command(arguments);
    command
        .env("LD_LIBRARY_PATH", standin::folder())
        .env("STANDIN_REPORT", shop.path("driver.json"));
    command
}

fn counters(shop: &Workshop, arguments: &str) -> Value {
    succeed(&mut on_standin(shop, arguments));
    shop.json("driver.json")
}

#[test]
fn auto_takes_the_gpu_and_gives_the_cpus_bytes() {
    let shop = Workshop::new();
    shop.owlight("demo --size 360p --frames 3 --set enhance.enabled=false --no-overlay -o in.y4m --marker marker.png");
    let job = "run in.y4m --enhance --probe --target marker.png --set match.views=100";
    shop.owlight(&format!("{job} -o cpu.y4m --results cpu.jsonl"));
    let driver = counters(&shop, &format!("{job} -o gpu.y4m --results gpu.jsonl --metrics m.json"));
    assert_eq!(shop.json("m.json")["backend"], "cuda");
    assert_eq!(shop.records("gpu.jsonl"), shop.records("cpu.jsonl"));
    assert!(shop.records("cpu.jsonl").iter().all(|record| record["targets"][0].is_object()));
    assert!(shop.read("gpu.y4m") == shop.read("cpu.y4m"));
    assert_eq!(driver["leaked"], 0);
}

#[test]
fn frames_cross_the_bus_once_from_pinned_memory_and_allocate_nothing() {
    const FRAME: f64 = 160.0 * 120.0 * 1.5;
    let shop = Workshop::new();
    for name in ["in.mp4", "in.y4m"] {
        shop.clip(name, 12, "");
        let job = format!("run {name} --set enhance.mode=msr");
        let [few, many] =
            [2, 12].map(|frames| counters(&shop, &format!("{job} -o null --frames {frames}")));
        let more = |counter: &str| number(&many[counter]) - number(&few[counter]);
        assert_eq!((more("pinned_bytes"), more("pageable_bytes")), (10.0 * FRAME, 0.0), "{name}");
        assert_eq!((more("downloaded_bytes"), more("allocations")), (10.0 * FRAME, 0.0), "{name}");
        assert_eq!(counters(&shop, &job)["downloaded_bytes"], 0);
    }
}

#[test]
fn a_full_or_lost_gpu_is_an_error_that_leaves_good_files() {
    let shop = Workshop::new();
    shop.clip("in.mp4", 20, "");
    let job = "run in.mp4 --enhance --probe --backend cuda -o out.mp4";
    let needed = counters(&shop, job);
    shop.write("out.mp4", "precious");
    for allowed in (0..number(&needed["allocations"]) as u32).step_by(7) {
        let mut command = on_standin(&shop, job);
        fail(command.env("STANDIN_ALLOCATIONS", allowed.to_string()), 1, &["out of memory"]);
        assert_eq!(
            (shop.read("out.mp4"), &shop.json("driver.json")["leaked"]),
            (b"precious".into(), &0.into())
        );
    }
    let half = (number(&needed["launches"]) as u32 / 2).to_string();
    fail(on_standin(&shop, job).env("STANDIN_LAUNCHES", half), 1, &["the GPU failed"]);
    assert!((3..20).contains(&shop.frame_count("out.mp4")));
}

#[test]
fn under_auto_a_full_or_lost_gpu_gives_way_to_the_cpu_and_loses_no_frame() {
    let shop = Workshop::new();
    shop.clip("in.mp4", 20, "");
    let job = "run in.mp4 --enhance --probe -o out.y4m --metrics m.json";
    let needed = counters(&shop, job);
    let expected = shop.pixels("out.y4m", "yuv420p");
    for (limit, counter, cause) in [
        ("STANDIN_ALLOCATIONS", "allocations", "out of memory"),
        ("STANDIN_LAUNCHES", "launches", "failed"),
    ] {
        let half = (number(&needed[counter]) as u32 / 2).to_string();
        let said =
            String::from_utf8(succeed(on_standin(&shop, job).env(limit, half)).stderr).unwrap();
        assert!(
            said.lines().any(|line| line.starts_with("backend: cpu") && line.contains(cause)),
            "{said}"
        );
        assert_eq!(
            (shop.frame_count("out.y4m"), &shop.json("m.json")["backend"]),
            (20, &"cpu".into())
        );
        assert!(
            crate::workshop::mean_difference(&shop.pixels("out.y4m", "yuv420p"), &expected) < 1.0
        );
    }
}

#[test]
fn the_benchmark_states_its_mode_ceiling_and_memory() {
    let job = "bench probe --size 128x96 --seconds 0 --json --set engine.slots=2";
    let output = succeed(&mut on_standin(&Workshop::new(), job)).stdout;
    let rows: Vec<Value> =
        serde_json::Deserializer::from_slice(&output).into_iter().flatten().collect();
    assert_eq!(rows.iter().map(|row| &row["mode"]).collect::<Vec<_>>(), ["tracking", "searching"]);
    for row in rows {
        assert_eq!(row["allocations"], 0);
        assert!(
            ["ceiling_fps", "device_mb", "host_mb"].iter().all(|field| number(&row[field]) > 0.0),
            "{row}"
        );
    }
}
