# The Node-RED cloud, in place of parts/cloud.yaml. It needs `node-red` on the PATH.
mqrig: 1
clock: auto

services:
  cloud:
    command: sh start.sh flows.json
    ready:
      subscribed: diamh/+/glucose
      within: 60s
    any_speed: true                   # on the wall's clock too: it counts readings, and has no timers
