mqrig: 1
name: a Node-RED flow drives the fans
include: ../parts/rooms.yaml

services:
  controller:
    command: sh start.sh flows.json   # the flow's broker is ${MQTT_HOST}, at port ${MQTT_PORT}
    ready:
      subscribed: room/+/temp         # the clock starts once it has subscribed
      within: 60s
