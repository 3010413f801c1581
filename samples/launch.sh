#!/bin/sh
# gst-launch lines for each element. Make their inputs with:
#
#   owlight demo --set enhance.enabled=false --no-overlay -o flight.mp4 --marker marker.png
#
# Each ends in $SINK, which is a window unless you name another.
set -eux
SINK=${SINK:-autovideosink}

# Enhance, with the left half untouched for comparison.
gst-launch-1.0 -q filesrc location=flight.mp4 ! decodebin \
    ! owlretinex split=0.5 ! videoconvert ! "$SINK"

# In place of `retinex method=multiscale scales=2`.
gst-launch-1.0 -q filesrc location=flight.mp4 ! decodebin \
    ! owlretinex method=multiscale scales=2 ! videoconvert ! "$SINK"

# Track at full size, and draw on a smaller picture.
gst-launch-1.0 -q filesrc location=flight.mp4 ! decodebin \
    ! owlretinex ! owlprobe ! owlmatch target=marker.png \
    ! videoscale ! video/x-raw,width=480,height=270 ! owloverlay ! videoconvert ! "$SINK"

# All stages over one upload, from a preset, with three frames in flight.
gst-launch-1.0 -q filesrc location=flight.mp4 ! decodebin \
    ! owlight config=uav-night probe-enabled=true target=marker.png slots=3 \
    ! videoconvert ! "$SINK"

# Cut out the ball that the tracker finds, and lay it over a chequerboard.
gst-launch-1.0 -q filesrc location=flight.mp4 ! decodebin \
    ! owlretinex ! owlprobe ! videoconvert ! owlgrabcut roi-type=probe \
    ! compositor ! videoconvert ! "$SINK"
