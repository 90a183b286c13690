# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-04, unlock, lock, wait 20s"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 20.375s

acceptance:
  the responses in mutants-04:
    # unlock
    - send: {topic: "car/key", payload: "unlock"}
    - wait_until: 125ms
    - expect: listener.unread == 0
    # lock
    - send: {topic: "car/key", payload: "lock"}
    - wait_until: 250ms
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 20.375s
    - expect: listener.unread == 0
