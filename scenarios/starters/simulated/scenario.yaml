mqrig: 1
name: a simulated controller drives the fans
include: ../parts/rooms.yaml

devices:
  controller:
    rules:
      - received: room/+room/temp
        if: msg.celsius > 30
        send:
          topic: room/${room}/fan
          payload:
            run: true
