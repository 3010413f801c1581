#!/usr/bin/env python3
"""Times the GStreamer elements at 1080p, each beside its peer in the same run.

stock   owlretinex in msr mode on the CPU, beside GStreamer's own multiscale retinex
nvdec   `nvh264dec ! owlight ! fakesink` and `owlight run`, with all three stages, beside
        the decoder alone
"""

import argparse
import os
import subprocess
import tempfile
import time
from contextlib import chdir
from pathlib import Path

SCENE = "demo --size 1080p --no-overlay --set enhance.enabled=false --marker marker.png"
LAUNCH = "gst-launch-1.0"


def seconds(program: str, arguments: str) -> float:
    """The least of three runs."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run([program, *arguments.split()], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def render(owlight: Path, frames: int, pipeline: str) -> None:
    command = [str(owlight), *SCENE.split(), "--frames", str(frames), "-o", f"gst:{pipeline}"]
    subprocess.run(command, check=True, capture_output=True)


def stock(owlight: Path) -> None:
    render(owlight, 1, "video/x-raw,format=RGB ! filesink location=frame.rgb")

    def milliseconds(element: str, frames: int) -> float:
        # Starting costs the same however many frames follow.
        source = "filesrc location=frame.rgb ! rawvideoparse format=rgb width=1920 height=1080"
        few, many = (
            seconds(LAUNCH, f"{source} ! imagefreeze num-buffers={count} ! {element} ! fakesink")
            for count in [1, 1 + frames]
        )
        return 1e3 * (many - few) / frames

    peer = milliseconds("retinex method=multiscale", 4)
    print(f"{'retinex method=multiscale':32}{peer:9.2f} ms")
    for properties in ["mode=msr", "method=multiscale"]:
        own = milliseconds(f"owlretinex backend=cpu {properties}", 200)
        print(f"{'owlretinex ' + properties:32}{own:9.2f} ms, {peer / own:.0f} times as fast")


def nvdec(owlight: Path) -> None:
    frames, loops = 120, 15
    render(owlight, frames, "x264enc bitrate=8000 ! filesink location=short.h264")
    Path("long.h264").write_bytes(Path("short.h264").read_bytes() * (1 + loops))
    stages = "owlight enhance-enabled=true probe-enabled=true target=marker.png"
    decode = "filesrc location={} ! h264parse ! nvh264dec"
    cases = {
        "the decoder alone": (LAUNCH, f"{decode} ! fakesink"),
        "alone, into GPU memory": (LAUNCH, f"{decode} ! video/x-raw(memory:CUDAMemory) ! fakesink"),
        "with owlight": (LAUNCH, f"{decode} ! {stages} ! fakesink"),
        "with owlight slots=3": (LAUNCH, f"{decode} ! {stages} slots=3 ! fakesink"),
        "owlight run": (str(owlight), "run {} --enhance --probe --target marker.png -o null"),
    }
    rates = []
    for name, (program, line) in cases.items():
        few, many = (seconds(program, line.format(f"{clip}.h264")) for clip in ["short", "long"])
        rates.append(frames * loops / (many - few))
        print(f"{name:24}{rates[-1]:7.0f} frames a second, {rates[-1] / rates[0]:.0%}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in [stock, nvdec]}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--built", default="target/release", help="the program's and the plugin's")
    options = parser.parse_args()
    built = Path(options.built).resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("libgstowlight.so").symlink_to(built / "libgstowlight.so")
        os.environ["GST_PLUGIN_PATH"] = folder
        parts[options.part](built / "owlight")


if __name__ == "__main__":
    main()
