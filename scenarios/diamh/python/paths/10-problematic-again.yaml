mqrig: 1
name: path 10 on the Python cloud
include: [../../path-10-problematic-again.yaml, ../cloud.yaml]
without: cloud
