# The greenhouse with soil that dries and is watered. Here a lost message does harm: a bed wilts, or floods.
mqrig: 1
name: the soil stays moist
duration: 2d

params:
  beds: 2
  dry: 30

devices:
  bed:
    count: ${beds}
    attached_to: valve
    vars:
      moisture: {start: 40.0, range: 0.0..100.0}
    show: [moisture]
    flow:
      per: 1h
      rates:
        moisture: ${valve.water * (100 - moisture) - moisture / 20}

  probe:
    count: ${beds}
    attached_to: bed
    rules:
      - every: 10m
        send:
          topic: bed/${i}/moisture
          payload:
            percent: ${round(bed.moisture, 1)}

  controller:
    rules:
      - received: bed/+bed/moisture
        choose:
          - if: msg.percent < dry
            send: {topic: "bed/${bed}/valve", payload: OPEN}
          - if: msg.percent > dry + 15
            send: {topic: "bed/${bed}/valve", payload: SHUT}

  valve:
    count: ${beds}
    states: [shut, open]
    show:
      state: ${state}
      water: ${0.4 if state == open else 0}
    rules:
      - received: bed/${i}/valve
        choose:
          - if: msg == "OPEN"
            goto: open
          - goto: shut

acceptance:
  no bed wilts:
    - expect: forall(b.moisture > 25 for b in bed)
      throughout: run
  no bed floods:
    - expect: forall(b.moisture < 60 for b in bed)
      throughout: run

chart:
  value: bed[0].moisture
  lines: {wilting: 25, flooded: 60}
  marks:
    valve: valve[0].water
