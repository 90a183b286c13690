mqrig: 1
name: path 1 on the Python cloud
include: [../../path-01-normal.yaml, ../cloud.yaml]
without: cloud
