# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-02, open, close, wait 20s"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 20.375s

acceptance:
  the responses in mutants-02:
    # open
    - send: {topic: "car/door", payload: "open"}
    - wait_until: 125ms
    - expect: listener.unread == 0
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 250ms
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 20.375s
    - expect: listener.unread == 0
