mqrig: 1
name: path 3 on the Node-RED cloud
include: [../../path-03-problematic.yaml, ../cloud.yaml]
without: cloud
