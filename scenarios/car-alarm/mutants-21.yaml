# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-21, close, lock, wait 20s, open, unlock, close, wait 20s"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 40.434s

acceptance:
  the responses in mutants-21:
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 62ms
    - expect: listener.unread == 0
    # lock
    - send: {topic: "car/key", payload: "lock"}
    - wait_until: 124ms
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 19.938s
    - expect: listener.unread == 0
    - wait_until: 20.186s
    - act: listener.read
    - expect: "listener.total == 1 and listener.on_car_alarm == ['armedOn']"
    # open
    - send: {topic: "car/door", payload: "open"}
    - wait_until: 20.248s
    - act: listener.read
    - expect: "listener.total == 3 and listener.on_car_alarm == ['armedOff', 'flashOn', 'soundOn'] or listener.total == 3 and listener.on_car_alarm == ['armedOff', 'soundOn', 'flashOn']"
    # unlock
    - send: {topic: "car/key", payload: "unlock"}
    - wait_until: 20.31s
    - act: listener.read
    - expect: "listener.total == 2 and listener.on_car_alarm == ['soundOff', 'flashOff'] or listener.total == 2 and listener.on_car_alarm == ['flashOff', 'soundOff']"
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 20.372s
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 40.434s
    - expect: listener.unread == 0
