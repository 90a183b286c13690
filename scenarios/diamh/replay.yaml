# Replays any glucose log:  mqrig run scenarios/diamh/replay.yaml --set log=FILE
# The default log is simulated. This is a test tool, and no medical device.
mqrig: 1
name: DiaMH replays a glucose log
include: [parts/screens.yaml, parts/cloud.yaml, parts/monitors.yaml]
