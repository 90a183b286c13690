mqrig: 1
name: path 2 on the Node-RED cloud
include: [../../path-02-more-insulin.yaml, ../cloud.yaml]
without: cloud
