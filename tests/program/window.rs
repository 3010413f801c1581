//! `-o display`, on an X server that the test starts.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::workshop::{Workshop, succeed, wait_until};

struct Stopped(Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn the_window_shows_the_picture() {
    let shop = Workshop::new();
    let mut server = shop.tool("Xvfb", "-displayfd 1 -nolisten tcp -noreset -screen 0 160x120x24");
    let mut server = Stopped(server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let number = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let display = format!(":{number}");

    shop.ffmpeg("-f lavfi -i color=0x20c040:160x120:5 -t 600 green.mp4");
    let mut viewer = shop.command("run green.mp4 --set enhance.strength=0 -o display");
    let _viewer = Stopped(viewer.env("DISPLAY", &display).stderr(Stdio::null()).spawn().unwrap());
    wait_until("the screen is green", || {
        succeed(shop.tool("xwd", "-root -silent -out screen.xwd").env("DISPLAY", &display));
        let screen = shop.pixels("screen.xwd", "rgb24");
        let middle = &screen[(60 * 160 + 80) * 3..];
        middle.iter().zip([0x20, 0xc0, 0x40]).all(|(shown, sent)| shown.abs_diff(sent) < 6)
    });

    let short = "run green.mp4 --frames 2 -o display -o also.y4m";
    succeed(shop.command(short).env("DISPLAY", &display));
    assert_eq!(shop.frame_count("also.y4m"), 2);
}
