mqrig: 1
name: a heater vanishes without a goodbye
include: [../parts/house.yaml, ../parts/controller.yaml]

acceptance:
  its will unbinds it, and a spare takes over:
    - act: controller.start
      with: 25
    - wait: 1200ms
    - expect: heater[1].on and not heater[2].on
    - remove: heater[1]
      goodbye: false
    - expect: heater[2].on and display.active == 1
      within: 500ms
