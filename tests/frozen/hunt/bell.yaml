mqrig: 1
name: the bell rings once
params:
  qos: 0
  patience: 1500ms
devices:
  button:
    rules:
      - action: press
        send: {topic: ring, payload: DING, qos: "${qos}"}
  bell:
    connection: {persistent: true}
    vars: {rings: 0}
    show: [rings]
    rules:
      - received: ring
        set: {rings: "${rings + 1}"}
network:
  faults: [drop, duplicate, delay]
  links: [from button, to bell]
  longest_delay: 1s
  at_once: 2
acceptance:
  one press, one ring:
    - wait: 1s
    - act: button.press
    - wait: ${patience}
    - expect: bell.rings == 1
monitors:
  the bell hears in time:
    when: {sent: ring}
    then: {received: ring}
    within: 700ms
