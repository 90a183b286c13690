# DiaMH as its authors' own code has it, by our reading of that code. In Normal it looks at the latest 20 readings,
# where spec.yaml starts a new count after every 20. On the way back to Normal it keeps the block that it has just seen.
#   mqrig model compare scenarios/diamh/parts/sliding.yaml scenarios/diamh/parts/spec.yaml
mqrig: 1
name: DiaMH with a sliding window
include: messages.yaml

machine:
  states: [normal, more_insulin, problematic]
  vars:
    window: {start: 0, range: 0..1048575}   # a bit for each of 20 readings, the latest lowest: 1 if it was critical
    high: {start: 0, range: 0..20}          # how many of them were
    readings: {start: 0, range: 0..20}      # of a block, outside Normal
    discard: {start: 0, range: 0..5}
  rules:
    - received: diamh/+id/sensor
      if: discard > 0
      set:
        discard: ${discard - 1}

    - received: diamh/+id/sensor
      if: discard == 0
      do:
        - if: window >= 524288              # the oldest reading leaves, and it was critical
          set:
            window: ${window - 524288}
            high: ${high - 1}
        - set:
            window: ${2 * window}
        - if: msg.mgdl > 160
          set:
            window: ${window + 1}
            high: ${high + 1}
        - if: high >= 4                     # a dose is certain, and it will empty the window
          set: {window: 0}
        - in: [more_insulin, problematic]
          set:
            readings: ${readings + 1}

        - choose:
            - in: normal
              if: high >= 4
              set: &after_a_dose {high: 0, readings: 0, discard: 5}
              send: &dose
                topic: diamh/${id}/pump/delivered
                payload: {units: 1}
              goto: more_insulin

            - if: readings == 20 and high < 4
              set: {readings: 0}
              send:
                topic: diamh/${id}/alarm
                payload: {on: false, state: normal}
              goto: normal

            - if: readings == 20 and high > 15
              set: *after_a_dose
              send:
                - topic: diamh/${id}/alarm
                  payload: {on: true, state: problematic}
                - *dose
              goto: problematic

            - in: problematic
              if: readings == 20
              set: *after_a_dose
              send:
                - *dose
                - topic: diamh/${id}/alarm
                  payload: {on: false, state: more_insulin}
              goto: more_insulin

            - if: readings == 20
              set: *after_a_dose
              send: *dose
              goto: more_insulin
