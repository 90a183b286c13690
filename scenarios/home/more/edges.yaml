# What the 135 cases leave out: differences on both sides of 10 and 20, and rooms with few heaters or none.
mqrig: 1
name: edges
include: [../parts/house.yaml, ../parts/controller.yaml]

pattern:
  values:
    heaters: 0..4
    difference: [9, 10, 19, 19.5, 20, 21]
  if: change == "add" or heaters > 0

params:
  allowed: ${1 if difference < 10 else 3 if difference < 20 else 99}

acceptance:
  as many heaters run as the difference allows:
    - act: controller.start
      with: ${room + difference}
    - wait: 1200ms
    - expect: count(h.on for h in heater) == min(allowed, heaters)
    - pick: change
      from:
        add:
          - add: heater
          - expect: count(h.on for h in heater) == min(allowed, heaters + 1)
        remove:
          - remove: heater[1]
          - expect: count(h.on for h in heater) == min(allowed, heaters - 1)
    - expect: forall(h.setpoint == room + difference for h in heater if h.on)
      throughout: 1s
