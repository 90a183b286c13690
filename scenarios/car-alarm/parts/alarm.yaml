# A simulated car alarm. It shares no logic with spec.yaml: it keeps track of the door and the lock, and has a timer
# for each thing that it switches.
mqrig: 1
name: car alarm

params:
  scale: 1

messages:
  car/door: [open, close]
  car/key: [lock, unlock]
  car/alarm: [armedOn, armedOff, flashOn, flashOff, soundOn, soundOff]

devices:
  alarm:
    vars:
      shut: false
      locked: false
      armed: false
      tripped: false                  # set off, and neither shut nor unlocked since
      flashing: false
      sounding: false
    show: [armed, flashing, sounding]
    rules:
      - received: car/door
        if: msg == close and not shut and not flashing
        set: {shut: true}
        choose:
          - if: tripped
            set: {tripped: false, armed: true}
            send: {topic: car/alarm, payload: armedOn}
          - if: locked
            start_timer: {arming: "${20 * scale}s"}

      - received: car/door
        if: msg == open and shut
        set: {shut: false}
        stop_timer: arming
        do:
          - if: armed
            set: {armed: false, tripped: true, flashing: true, sounding: true}
            start_timer: {siren: "${30 * scale}s", lights: "${300 * scale}s"}
            send:
              - {topic: car/alarm, payload: armedOff}
              - {topic: car/alarm, payload: soundOn}
              - {topic: car/alarm, payload: flashOn}

      - received: car/key
        if: msg == lock and not locked
        set: {locked: true}
        do:
          - if: shut
            start_timer: {arming: "${20 * scale}s"}

      - received: car/key
        if: msg == unlock
        stop_timer: [arming, siren, lights]
        do:
          - if: armed
            send: {topic: car/alarm, payload: armedOff}
          - if: sounding
            send: {topic: car/alarm, payload: soundOff}
          - if: flashing
            send: {topic: car/alarm, payload: flashOff}
        set: {locked: false, armed: false, tripped: false, flashing: false, sounding: false}

      - timeout: arming
        set: {armed: true}
        send: {topic: car/alarm, payload: armedOn}

      - timeout: siren
        set: {sounding: false}
        send: {topic: car/alarm, payload: soundOff}

      - timeout: lights
        set: {flashing: false}
        send: {topic: car/alarm, payload: flashOff}

binding:
  inputs:
    open: {topic: car/door, payload: open}
    close: {topic: car/door, payload: close}
    lock: {topic: car/key, payload: lock}
    unlock: {topic: car/key, payload: unlock}
