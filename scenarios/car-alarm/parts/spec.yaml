# The car alarm of Aichernig and Jöbstl's slides, as an action system. As there, states are numbers:
#   0 flashing              1 flashing and sounding   2 armed               3 closed and locked
#   4 closed and unlocked   5 open and locked         6 open and unlocked   7 silent and open
# An action is enabled where a branch of its `either:` is. The slides' `after(t)` is the timer `wait`.
mqrig: 1
name: car alarm

params:
  scale: 1                            # multiplies the three timers

machine:
  vars:
    mode: {start: 6, range: 0..7}
  rules:
    - action: close
      either:
        - if: mode == 6
          set: {mode: 4}
        - if: mode == 5
          set: {mode: 3}
          start_timer: {wait: "${20 * scale}s"}
        - if: mode == 7               # armed again at once
          set: {mode: 2}
          send: {topic: car/alarm, payload: armedOn}

    - action: open
      either:
        - if: mode == 4
          set: {mode: 6}
        - if: mode == 3
          set: {mode: 5}
          stop_timer: wait
        - if: mode == 2
          set: {mode: 1}
          start_timer: {wait: "${30 * scale}s"}
          do:
            - send: {topic: car/alarm, payload: armedOff}
            - either:                 # in either order
                - send: [{topic: car/alarm, payload: flashOn}, {topic: car/alarm, payload: soundOn}]
                - send: [{topic: car/alarm, payload: soundOn}, {topic: car/alarm, payload: flashOn}]

    - action: lock
      either:
        - if: mode == 6
          set: {mode: 5}
        - if: mode == 4
          set: {mode: 3}
          start_timer: {wait: "${20 * scale}s"}

    - action: unlock
      either:
        - if: mode == 5 or mode == 7
          set: {mode: 6}
        - if: mode == 3
          set: {mode: 4}
          stop_timer: wait
        - if: mode == 2
          set: {mode: 4}
          send: {topic: car/alarm, payload: armedOff}
        - if: mode == 1
          set: {mode: 6}
          stop_timer: wait
          either:
            - send: [{topic: car/alarm, payload: soundOff}, {topic: car/alarm, payload: flashOff}]
            - send: [{topic: car/alarm, payload: flashOff}, {topic: car/alarm, payload: soundOff}]
        - if: mode == 0
          set: {mode: 6}
          stop_timer: wait
          send: {topic: car/alarm, payload: flashOff}

    - timeout: wait
      either:
        - if: mode == 3
          set: {mode: 2}
          send: {topic: car/alarm, payload: armedOn}
        - if: mode == 1
          set: {mode: 0}
          start_timer: {wait: "${270 * scale}s"}
          send: {topic: car/alarm, payload: soundOff}
        - if: mode == 0
          set: {mode: 7}
          send: {topic: car/alarm, payload: flashOff}
