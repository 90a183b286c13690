# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-18, close, lock, wait 20s, unlock, lock, wait 20s"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 40.426s

acceptance:
  the responses in mutants-18:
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
    # unlock
    - send: {topic: "car/key", payload: "unlock"}
    - wait_until: 20.284s
    - act: listener.read
    - expect: "listener.total == 1 and listener.on_car_alarm == ['armedOff']"
    # lock
    - send: {topic: "car/key", payload: "lock"}
    - wait_until: 20.355s
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 39.929s
    - expect: listener.unread == 0
    - wait_until: 40.426s
    - act: listener.read
    - expect: "listener.total == 1 and listener.on_car_alarm == ['armedOn']"
