# Replays any glucose log at its own times:  --set log=FILE. On the wall's clock, add `--set period=50ms`.
# The default log is simulated. This is a test tool, and no medical device.
mqrig: 1
name: the Python cloud replays a glucose log
include: [../parts/screens.yaml, cloud.yaml, ../parts/monitors.yaml]
