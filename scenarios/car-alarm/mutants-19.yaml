# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-19, close, lock, wait 20s, open, unlock, unlock"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 20.426s

acceptance:
  the responses in mutants-19:
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 71ms
    - expect: listener.unread == 0
    # lock
    - send: {topic: "car/key", payload: "lock"}
    - wait_until: 142ms
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 19.929s
    - expect: listener.unread == 0
    - wait_until: 20.213s
    - act: listener.read
    - expect: "listener.total == 1 and listener.on_car_alarm == ['armedOn']"
    # open
    - send: {topic: "car/door", payload: "open"}
    - wait_until: 20.284s
    - act: listener.read
    - expect: "listener.total == 3 and listener.on_car_alarm == ['armedOff', 'flashOn', 'soundOn'] or listener.total == 3 and listener.on_car_alarm == ['armedOff', 'soundOn', 'flashOn']"
    # unlock
    - send: {topic: "car/key", payload: "unlock"}
    - wait_until: 20.355s
    - act: listener.read
    - expect: "listener.total == 2 and listener.on_car_alarm == ['soundOff', 'flashOff'] or listener.total == 2 and listener.on_car_alarm == ['flashOff', 'soundOff']"
    # unlock
    - send: {topic: "car/key", payload: "unlock"}
    - wait_until: 20.426s
    - expect: listener.unread == 0
