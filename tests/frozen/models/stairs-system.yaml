mqrig: 1

params:
  burn: 30s

devices:
  lamp:
    vars:
      lit: false
    show: [lit]
    rules:
      - received: stairs/motion
        if: not lit and msg.lux <= 39
        set: {lit: true}
        send: {topic: stairs/lamp, payload: ON}
        start_timer:
          out: ${burn}

      - timeout: out
        set: {lit: false}
        send: {topic: stairs/lamp, payload: OFF}

binding:
  screens:
    - in: dark
      expect: not lamp.lit
    - in: lit
      expect: lamp.lit
