# What the 135 cases leave out: a new target, and heaters that come and go while the controller is stopped.
mqrig: 1
name: an evening at home
include: [../parts/house.yaml, ../parts/controller.yaml]

acceptance:
  the house follows the weather and its owner, and rests when told to:
    - expect: display.active == 0 and thermometer.celsius == 20 and forall(h.setpoint == 0 for h in heater)
    - act: controller.start
      with: 25
    - expect: display.active == 1
      within: 1s

    - act: controller.start
      with: 26
    - expect: heater[1].setpoint == 26
      within: 1s

    - act: thermometer.feel
      with: 2
    - expect: thermometer.celsius == 2 and display.active == 3
      within: 1s

    - act: controller.stop
    - add: heater
    - remove: heater[1]
    - expect: display.active == 0 and not exists(h.on for h in heater)
      throughout: 2s

monitors:
  the thermometer is not hasty:
    count: {sent: home/temperature}
    at_most: 1
    per: 900ms
