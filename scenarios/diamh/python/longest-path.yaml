mqrig: 1
name: path 7 on the Python cloud
include: [../parts/longest-path.yaml, cloud.yaml, ../parts/monitors.yaml]

params:
  period: 50ms
