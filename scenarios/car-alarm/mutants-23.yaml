# Written by `mqrig model tests`.
mqrig: 1
name: "mutants-23, close, lock, wait 20s, open, wait 30s, wait 4m30s, close, open"
include: ["parts/alarm.yaml", "parts/mutants-listener.yaml"]
duration: 5m20.44s

acceptance:
  the responses in mutants-23:
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 55ms
    - expect: listener.unread == 0
    # lock
    - send: {topic: "car/key", payload: "lock"}
    - wait_until: 110ms
    - expect: listener.unread == 0
    # wait 20s
    - wait_until: 19.945s
    - expect: listener.unread == 0
    - wait_until: 20.165s
    - act: listener.read
    - expect: "listener.total == 1 and listener.on_car_alarm == ['armedOn']"
    # open
    - send: {topic: "car/door", payload: "open"}
    - wait_until: 20.22s
    - act: listener.read
    - expect: "listener.total == 3 and listener.on_car_alarm == ['armedOff', 'flashOn', 'soundOn'] or listener.total == 3 and listener.on_car_alarm == ['armedOff', 'soundOn', 'flashOn']"
    # wait 30s
    - wait_until: 49.945s
    - expect: listener.unread == 0
    - wait_until: 50.275s
    - act: listener.read
    - expect: "listener.total == 1 and listener.on_car_alarm == ['soundOff']"
    # wait 4m30s
    - wait_until: 5m19.945s
    - expect: listener.unread == 0
    - wait_until: 5m20.33s
    - act: listener.read
    - expect: "listener.total == 1 and listener.on_car_alarm == ['flashOff']"
    # close
    - send: {topic: "car/door", payload: "close"}
    - wait_until: 5m20.385s
    - act: listener.read
    - expect: "listener.total == 1 and listener.on_car_alarm == ['armedOn']"
    # open
    - send: {topic: "car/door", payload: "open"}
    - wait_until: 5m20.44s
    - act: listener.read
    - expect: "listener.total == 3 and listener.on_car_alarm == ['armedOff', 'flashOn', 'soundOn'] or listener.total == 3 and listener.on_car_alarm == ['armedOff', 'soundOn', 'flashOn']"
