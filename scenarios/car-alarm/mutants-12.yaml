# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-12, close, lock, open, close, wait 20s"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 20.415s

acceptance:
  the responses in mutants-12:
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 83ms
    - expect: listener.unread == 0
    # lock
    - send: {topic: "car/key", payload: "lock"}
    - wait_until: 166ms
    - expect: listener.unread == 0
    # open
    - send: {topic: "car/door", payload: "open"}
    - wait_until: 249ms
    - expect: listener.unread == 0
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 332ms
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 19.917s
    - expect: listener.unread == 0
    - wait_until: 20.415s
    - act: listener.read
    - expect: "listener.total == 1 and listener.on_car_alarm == ['armedOn']"
