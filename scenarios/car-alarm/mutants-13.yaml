# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-13, close, lock, wait 20s, open, open"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 20.415s

acceptance:
  the responses in mutants-13:
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 83ms
    - expect: listener.unread == 0
    # lock
    - send: {topic: "car/key", payload: "lock"}
    - wait_until: 166ms
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 19.917s
    - expect: listener.unread == 0
    - wait_until: 20.249s
    - act: listener.read
    - expect: "listener.total == 1 and listener.on_car_alarm == ['armedOn']"
    # open
    - send: {topic: "car/door", payload: "open"}
    - wait_until: 20.332s
    - act: listener.read
    - expect: "listener.total == 3 and listener.on_car_alarm == ['armedOff', 'flashOn', 'soundOn'] or listener.total == 3 and listener.on_car_alarm == ['armedOff', 'soundOn', 'flashOn']"
    # open
    - send: {topic: "car/door", payload: "open"}
    - wait_until: 20.415s
    - expect: listener.unread == 0
