# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-07, close, open, lock, wait 20s"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 20.4s

acceptance:
  the responses in mutants-07:
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 100ms
    - expect: listener.unread == 0
    # open
    - send: {topic: "car/door", payload: "open"}
    - wait_until: 200ms
    - expect: listener.unread == 0
    # lock
    - send: {topic: "car/key", payload: "lock"}
    - wait_until: 300ms
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 20.4s
    - expect: listener.unread == 0
