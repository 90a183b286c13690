# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-11, lock, close, unlock, close, wait 20s"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 20.415s

acceptance:
  the responses in mutants-11:
    # lock
    - send: {topic: "car/key", payload: "lock"}
    - wait_until: 83ms
    - expect: listener.unread == 0
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 166ms
    - expect: listener.unread == 0
    # unlock
    - send: {topic: "car/key", payload: "unlock"}
    - wait_until: 249ms
    - expect: listener.unread == 0
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 332ms
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 20.415s
    - expect: listener.unread == 0
