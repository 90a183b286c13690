mqrig: 1
name: path 8 on the Node-RED cloud
include: [../../path-08-normal-again.yaml, ../cloud.yaml]
without: cloud
