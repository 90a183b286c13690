# The simulated devices of a house, apart from its controller.
mqrig: 1

params:
  heaters: 3                          # in the living room, at the start
  room: 20

devices:
  heater:
    count: 7
    present: ${1 + heaters}           # heater-0 is in the kitchen, and the rest wait to be added
    vars:
      on: false
      setpoint: 0
    show: [on, setpoint]
    announce:                         # retained on discovery/heater/NAME, and sent again when it changes
      location: ${"kitchen" if i == 0 else "living room"}
      on: ${on}
      setpoint: ${setpoint}
    rules:
      - received: home/heater-${i}/set
        set:
          on: ${msg.on}
          setpoint: ${msg.setpoint}

  thermometer:
    vars:
      celsius: ${room}
    show: [celsius]
    rules:
      - every: 1s
        send:
          topic: home/temperature
          payload: ${celsius}
      - action: feel
        set:
          celsius: ${input}

  display:
    vars:
      active: 0
    show: [active]
    rules:
      - received: home/display
        set:
          active: ${msg.active}

mutants:
  network:
    - delay 1s to heater
    - delay 1s from heater
    - drop first 1 to heater
    - drop first 1 from heater
