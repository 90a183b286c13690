mqrig: 1
name: path 9 on the Node-RED cloud
include: [../../path-09-more-insulin-again.yaml, ../cloud.yaml]
without: cloud
