mqrig: 1
name: path 7 on the Node-RED cloud
include: [../../path-07-problematic-more-insulin-normal.yaml, ../cloud.yaml]
without: cloud
