mqrig: 1
name: path 1 on the Node-RED cloud
include: [../../path-01-normal.yaml, ../cloud.yaml]
without: cloud
