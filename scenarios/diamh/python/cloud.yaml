# The Python cloud, in place of parts/cloud.yaml. It needs paho-mqtt.
mqrig: 1
clock: auto

services:
  cloud:
    command: python3 cloud.py
    ready:
      subscribed: diamh/+/glucose
    any_speed: true                   # on the wall's clock too: it counts readings, and has no timers
