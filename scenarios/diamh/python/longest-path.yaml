# Eight hours of readings. On the wall's clock, shorten them with `--set period=50ms`.
mqrig: 1
name: path 7 on the Python cloud
include: [../parts/longest-path.yaml, cloud.yaml, ../parts/monitors.yaml]
