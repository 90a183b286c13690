mqrig: 1
name: a Python controller drives the fans
include: ../parts/rooms.yaml
clock: auto                           # the rig's clock where it can be used, and otherwise real time

services:
  controller:
    command: python3 controller.py    # put your own here; it is given MQTT_HOST, MQTT_PORT and MQTT_URL
    ready:
      subscribed: room/+/temp         # the clock starts once it has subscribed
