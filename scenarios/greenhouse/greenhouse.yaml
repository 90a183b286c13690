# A small system to read first: moisture probes, a controller, and valves that shut themselves off.
mqrig: 1
name: dry beds get watered
duration: 10m

params:
  beds: 2
  dry: 30

devices:
  probe:
    count: ${beds}
    vars:
      moisture: 40
    show: [moisture]
    rules:
      - every: 30s
        set:
          moisture: ${moisture - 3}
        send:
          topic: bed/${i}/moisture
          payload:
            percent: ${moisture}

      - received: bed/${i}/watered
        set:
          moisture: 45

  controller:
    rules:
      - received: bed/+bed/moisture
        if: msg.percent < dry
        send:
          topic: bed/${bed}/valve
          payload: OPEN

  valve:
    count: ${beds}
    states: [shut, open]
    show: [state]
    rules:
      - received: bed/${i}/valve
        in: shut
        if: msg == "OPEN"
        goto: open

      - after: 20s
        in: open
        send:
          topic: bed/${i}/watered
        goto: shut

acceptance:
  the first valve opens once its bed is dry:
    - expect: valve[0].state == shut
      throughout: 115s
    - expect: valve[0].state == open
      within: 10s

monitors:
  a dry bed is answered within a second:
    when:
      sent: bed/+bed/moisture
      if: msg.percent < dry
    then:
      received: bed/${bed}/valve
    within: 1s

  every probe keeps reporting:
    silence:
      received: bed/+bed/moisture
    at_most: 70s
    for_each:
      bed: ${range(beds)}
