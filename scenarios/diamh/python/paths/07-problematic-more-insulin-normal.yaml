mqrig: 1
name: path 7 on the Python cloud
include: [../../path-07-problematic-more-insulin-normal.yaml, ../cloud.yaml]
without: cloud
