"""An RTSP server on loopback: /test plays a pipeline, and /publish stores what it is sent.

    rtsp_server.py PORT PIPELINE [USER PASSWORD]

It needs Debian's Python, with python3-gi and gir1.2-gst-rtsp-server-1.0.
"""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer

STORE = (
    "rtph264depay name=depay0 ! h264parse config-interval=-1 "
    "! video/x-h264,stream-format=byte-stream "
    "! filesink location=published.h264 append=true buffer-mode=unbuffered sync=false"
)


def main(port, pipeline, user=None, password=None):
    Gst.init(None)
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
    player, recorder = GstRtspServer.RTSPMediaFactory(), GstRtspServer.RTSPMediaFactory()
    player.set_launch(f"( {pipeline} )")
    recorder.set_launch(f"( {STORE} )")
    recorder.set_transport_mode(GstRtspServer.RTSPTransportMode.RECORD)
    if user:
        auth = GstRtspServer.RTSPAuth()
        token = GstRtspServer.RTSPToken()
        token.set_string("media.factory.role", "pilot")
        auth.add_basic(GstRtspServer.RTSPAuth.make_basic(user, password), token)
        server.set_auth(auth)
        role = "pilot, media.factory.access=true, media.factory.construct=true"
        for factory in player, recorder:
            factory.add_role_from_structure(Gst.Structure.new_from_string(role))
    server.get_mount_points().add_factory("/test", player)
    server.get_mount_points().add_factory("/publish", recorder)
    if not server.attach(None):
        sys.exit(f"cannot listen on port {port}")
    print("ready", flush=True)
    GLib.MainLoop().run()


main(*sys.argv[1:])
