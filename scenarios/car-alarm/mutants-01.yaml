# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-01, lock, close, wait 10s"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 10.375s

acceptance:
  the responses in mutants-01:
    # lock
    - send: {topic: "car/key", payload: "lock"}
    - wait_until: 125ms
    - expect: listener.unread == 0
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 250ms
    - expect: listener.unread == 0
    # wait 10s
    - wait_until: 10.375s
    - expect: listener.unread == 0
