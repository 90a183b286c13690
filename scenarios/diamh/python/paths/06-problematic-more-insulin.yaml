mqrig: 1
name: path 6 on the Python cloud
include: [../../path-06-problematic-more-insulin.yaml, ../cloud.yaml]
without: cloud
