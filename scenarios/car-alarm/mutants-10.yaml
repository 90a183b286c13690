# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-10, lock, unlock, close, wait 20s"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 20.4s

acceptance:
  the responses in mutants-10:
    # lock
    - send: {topic: "car/key", payload: "lock"}
    - wait_until: 100ms
    - expect: listener.unread == 0
    # unlock
    - send: {topic: "car/key", payload: "unlock"}
    - wait_until: 200ms
    - expect: listener.unread == 0
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 300ms
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 20.4s
    - expect: listener.unread == 0
