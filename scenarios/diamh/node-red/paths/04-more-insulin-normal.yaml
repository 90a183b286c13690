mqrig: 1
name: path 4 on the Node-RED cloud
include: [../../path-04-more-insulin-normal.yaml, ../cloud.yaml]
without: cloud
