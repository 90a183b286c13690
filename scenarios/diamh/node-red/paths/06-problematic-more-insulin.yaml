mqrig: 1
name: path 6 on the Node-RED cloud
include: [../../path-06-problematic-more-insulin.yaml, ../cloud.yaml]
without: cloud
