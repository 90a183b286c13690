mqrig: 1
name: path 9 on the Python cloud
include: [../../path-09-more-insulin-again.yaml, ../cloud.yaml]
without: cloud
