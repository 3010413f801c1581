#!/usr/bin/python3
"""Prints where the balls and the target are in each frame of a video, from the buffers' meta.

    read_meta.py VIDEO TARGET_PICTURE

It needs Debian's python3-gi and gir1.2-gstreamer-1.0.
"""

import json
import sys

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst


def report(_pad: Gst.Pad, info: Gst.PadProbeInfo) -> Gst.PadProbeReturn:
    fields = info.get_buffer().get_custom_meta("OwlightMeta").get_structure()
    results = json.loads(fields.get_string("json"))
    frame = results["frame"]
    for ball in results["probes"]:
        print(f"frame {frame}: ball {ball['id']} at {ball['x']:.1f}, {ball['y']:.1f}")
    for target in results["targets"]:
        print(f"frame {frame}: {target['name']} has corners {target['corners']}")
    return Gst.PadProbeReturn.OK


def main(video: str, target: str) -> None:
    Gst.init(None)
    pipeline = Gst.parse_launch(
        "filesrc name=file ! decodebin ! owlretinex ! owlprobe ! owlmatch name=matcher ! fakesink"
    )
    # As properties, paths need no quoting.
    pipeline.get_by_name("file").set_property("location", video)
    matcher = pipeline.get_by_name("matcher")
    matcher.set_property("target", target)
    matcher.get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, report)

    pipeline.set_state(Gst.State.PLAYING)
    endings = Gst.MessageType.EOS | Gst.MessageType.ERROR
    ending = pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, endings)
    pipeline.set_state(Gst.State.NULL)
    if ending.type == Gst.MessageType.ERROR:
        sys.exit(ending.parse_error()[0].message)
    stats = matcher.get_property("stats")
    print(f"matching took {stats.get_value('latency').get_value('p50_ms'):.1f} ms a frame")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
