mqrig: 1
name: stair light

params:
  dusk: 40
  stay: 30s

messages:
  stairs/motion:
    lux: 0..10000

machine:
  states: [dark, lit]
  rules:
    - received: stairs/motion
      in: dark
      if: msg.lux < dusk
      send: {topic: stairs/lamp, payload: ON}
      goto: lit

    - after: ${stay}
      in: lit
      send: {topic: stairs/lamp, payload: OFF}
      goto: dark
