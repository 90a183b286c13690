mqrig: 1
name: path 5 on the Node-RED cloud
include: [../../path-05-problematic-normal.yaml, ../cloud.yaml]
without: cloud
