mqrig: 1
name: a porch light

devices:
  light:
    vars:
      on: false
      visits: 0
    show: [on]
    rules:
      - received: porch/motion
        if: msg.lux < 50
        set:
          on: true
          visits: ${visits + 1}
        send:
          topic: porch/light
          payload: ON

acceptance:
  motion in the dark turns it on:
    - send: {topic: porch/motion, payload: {lux: 10}}
    - expect: light.on

monitors:
  it tells the house:
    when: {sent: porch/motion, if: msg.lux < 50}
    then: {sent: porch/light}
    within: 1s
