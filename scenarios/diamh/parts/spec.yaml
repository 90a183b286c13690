# What DiaMH must do, from a reading at the sensor to a dose at the pump. It shares no logic with the devices.
# Each branch with `goto` is one of the eight transitions. Counting and discarding stay within a state.
mqrig: 1
name: DiaMH
include: messages.yaml

machine:
  states: [normal, more_insulin, problematic]
  vars:
    low: {start: 0, range: 0..20}     # the window's readings up to 160
    high: {start: 0, range: 0..20}    # and those above
    discard: {start: 0, range: 0..5}
  rules:
    - received: diamh/+id/sensor
      do:
        - choose:
            - if: discard > 0
              set:
                discard: ${discard - 1}
            - if: msg.mgdl > 160
              set:
                high: ${high + 1}
            - set:
                low: ${low + 1}

        - choose:
            - in: normal
              if: high >= 4
              set: &after_a_dose {low: 0, high: 0, discard: 5}
              send: &dose
                topic: diamh/${id}/pump/delivered
                payload: {units: 1}
              goto: more_insulin

            - in: normal
              if: low + high == 20
              set: &afresh {low: 0, high: 0}
              goto: normal

            - in: more_insulin
              if: low + high == 20 and high < 4
              set: *afresh
              send: &all_clear
                topic: diamh/${id}/alarm
                payload: {on: false, state: normal}
              goto: normal

            - in: more_insulin
              if: low + high == 20 and high <= 15
              set: *after_a_dose
              send: *dose
              goto: more_insulin

            - in: more_insulin
              if: low + high == 20
              set: *after_a_dose
              send:
                - &alarm
                  topic: diamh/${id}/alarm
                  payload: {on: true, state: problematic}
                - *dose
              goto: problematic

            - in: problematic
              if: low + high == 20 and high < 4
              set: *afresh
              send: *all_clear
              goto: normal

            - in: problematic
              if: low + high == 20 and high <= 15
              set: *after_a_dose
              send:
                - *dose
                - topic: diamh/${id}/alarm
                  payload: {on: false, state: more_insulin}
              goto: more_insulin

            - in: problematic
              if: low + high == 20
              set: *after_a_dose
              send: [*alarm, *dose]
              goto: problematic
