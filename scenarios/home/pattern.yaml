# The test pattern of Rajan and others: 3 x 3 x 3 ways to start, then one of five changes.
mqrig: 1
name: heating
include: [parts/house.yaml, parts/controller.yaml]

pattern:
  values:
    heaters: 3..5
    room: [5, 20, 80]
    target: [20, 40, 100]

acceptance:
  the display counts the heaters that are on:
    - act: controller.start
      with: ${target}
    - wait: 2200ms
    - expect: display.active > 0 and display.active == count(h.on for h in heater)

    - pick: change
      from:
        add:
          - add: heater
        remove:
          - remove: heater[1]
        temperature:
          - pick: celsius
            from: [5, 20, 80]
          - act: thermometer.feel
            with: ${celsius}
    - expect: display.active == count(h.on for h in heater) and not heater[0].on
      throughout: 2s

    - act: controller.stop
    - expect: display.active == 0 and not exists(h.on for h in heater)
      throughout: 2s
