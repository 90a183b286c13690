mqrig: 1
name: a Node-RED flow drives the fans
include: ../parts/rooms.yaml
clock: auto                           # the rig's clock where it can be used, and otherwise real time

services:
  controller:
    command: sh start.sh flows.json   # the flow's broker is ${MQTT_HOST}, at port ${MQTT_PORT}
    ready:
      subscribed: room/+/temp         # the clock starts once it has subscribed
      within: 60s
