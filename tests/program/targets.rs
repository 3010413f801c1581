//! Training, models, poses, keypoints and pinned pictures.

use crate::workshop::{Workshop, number};

fn shop_with_marker() -> Workshop {
    let shop = Workshop::new();
    shop.owlight("demo --size 360p --frames 2 --no-overlay -o in.y4m --marker marker.png");
    shop
}

#[test]
fn a_model_finds_what_its_picture_finds() {
    let shop = shop_with_marker();
    shop.owlight("train marker.png -o marker.ferns");
    shop.owlight("run in.y4m --target marker.png --results picture.jsonl");
    shop.owlight("run in.y4m --target marker.ferns --results model.jsonl");
    assert_eq!(shop.records("model.jsonl"), shop.records("picture.jsonl"));
    assert_eq!(shop.records("model.jsonl")[1]["targets"][0]["name"], "marker");

    let model = shop.read("marker.ferns");
    shop.write("short.ferns", &model[..model.len() / 2]);
    shop.refuses("run in.y4m --target short.ferns", 1, &["short.ferns", "cut short"]);
    shop.refuses("train absent.png -o marker.ferns", 1, &["absent.png"]);
    shop.refuses("train marker.png -o marker.png", 2, &["same file"]);
    shop.refuses("train marker.png -o big --set match.tests=14 --set match.ferns=500", 2, &["MiB"]);
    assert!(shop.read("marker.ferns") == model);
}

#[test]
fn the_pose_is_where_the_demo_put_its_marker() {
    let shop = shop_with_marker();
    shop.refuses(
        "run in.y4m --target marker.png --set match.target_width=1",
        2,
        &["match.focal_px"],
    );
    let camera = "--set match.focal_px=576 --set match.principal_point=320,190.8";
    shop.owlight(&format!(
        "run in.y4m --target marker.png {camera} --set match.target_width=1.12 --results r.jsonl"
    ));
    let pose = &shop.records("r.jsonl")[0]["targets"][0]["pose"];
    for (at, metres) in [1.05, 0.35, 4.1].into_iter().enumerate() {
        assert!((number(&pose["translation"][at]) - metres).abs() < 0.02, "{pose}");
    }
}

#[test]
fn a_pinned_picture_covers_the_target_the_right_way_up() {
    let shop = shop_with_marker();
    shop.ffmpeg("-f lavfi -i color=red:64x32 -f lavfi -i color=blue:64x32 -lavfi vstack -frames:v 1 pin.png");
    shop.owlight("run in.y4m --target marker.png --set overlay.pin=pin.png --frames 1 -o out.png --results r.jsonl");
    let (corners, picture) =
        (&shop.records("r.jsonl")[0]["targets"][0]["corners"], shop.pixels("out.png", "rgb24"));
    for (share, colour) in [(0.2, [255, 0, 0]), (0.8, [0, 0, 255])] {
        let [x, y] = [0, 1].map(|axis| {
            (number(&corners[0][axis]) * (1.0 - share) + number(&corners[2][axis]) * share) as usize
        });
        let pixel = &picture[(y * 640 + x) * 3..][..3];
        assert!(
            pixel.iter().zip(colour).all(|(shown, wanted)| shown.abs_diff(wanted) < 12),
            "{pixel:?}"
        );
    }
}

#[test]
fn keypoints_are_dumped_in_the_same_order_every_time() {
    let shop = shop_with_marker();
    shop.ffmpeg("-loop 1 -i marker.png -frames:v 3 same.%d.png");
    shop.ffmpeg("-i marker.png -vf scale=200:90 -update 1 same.2.png");
    shop.owlight(
        "run same.%d.png --set match.keypoints=true --set match.extended=true --results r.jsonl",
    );
    let records = shop.records("r.jsonl");
    assert!(
        records[0]["keypoints"] == records[2]["keypoints"]
            && records[0]["keypoints"] != records[1]["keypoints"]
    );
    let length = records[0]["keypoints"][200]["descriptor"].as_array().unwrap().len();
    assert_eq!(length, if cfg!(feature = "surf") { 128 } else { 0 });
}
