# What matters to the simulated patient. The limits are those of Battelino and others (2019).
mqrig: 1
include: life.yaml

acceptance:
  never below 54 mg/dL:
    - expect: body.mgdl >= 54
      throughout: run

  in range for 70% of the time:
    - wait: ${length}
    - expect: body.in_range >= 70
