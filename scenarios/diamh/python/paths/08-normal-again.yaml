mqrig: 1
name: path 8 on the Python cloud
include: [../../path-08-normal-again.yaml, ../cloud.yaml]
without: cloud
