# Rooms that warm up, a controller, and a fan for each. rooms.py is the same system in SimPy.
mqrig: 1
duration: ${seconds}s
params:
  rooms: 1000
  seconds: 3000

devices:
  thermometer:
    count: ${rooms}
    rules:
      - every: 10s
        send: {topic: "room/${i}/temp", payload: {celsius: "${20 + 2 * tick}"}}
  controller:
    rules:
      - received: room/+room/temp
        if: msg.celsius > 30
        send: {topic: "room/${room}/fan", payload: {run: true}}
  fan:
    count: ${rooms}
    vars: {running: false}
    show: [running]
    rules:
      - received: room/${i}/fan
        set: {running: "${msg.run}"}

acceptance:
  a fan starts:
    - {wait: 55s}
    - {expect: "not fan[0].running"}
    - {expect: "fan[0].running", within: 10s}

monitors:
  heat is answered:
    when: {sent: room/+room/temp, if: msg.celsius > 30}
    then: {received: "room/${room}/fan"}
    within: 1s
