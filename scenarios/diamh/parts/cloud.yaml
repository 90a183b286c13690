# The simulated cloud, which decides on doses and alarms. It is what the judges test.
mqrig: 1
include: messages.yaml

params:
  patient: p1

devices:
  cloud:
    states: [normal, more_insulin, problematic]
    vars:
      readings: {start: 0, range: 0..20}
      critical: {start: 0, range: 0..20}
      skip: {start: 0, range: 0..5}
      doses: {start: 0, range: 0..}
    rules:
      - received: diamh/${patient}/glucose
        if: skip > 0                  # the last dose needs time to work
        set:
          skip: ${skip - 1}

      - received: diamh/${patient}/glucose
        if: skip == 0
        set:
          readings: ${readings + 1}
          critical: ${critical + 1 if msg.mgdl > 160 else critical}
        do:
          - if: readings == 20 or (state == normal and critical == 4)
            do:
              - if: critical > 15
                send:
                  topic: diamh/${patient}/alarm
                  payload: {on: true, state: problematic}
                goto: problematic

              - if: critical >= 4
                set:
                  doses: ${doses + 1}
                  skip: 5
                send:
                  topic: diamh/${patient}/dose
                  payload:
                    id: ${doses}
                    units: 1

              - if: critical >= 4 and critical <= 15
                do:
                  - in: problematic
                    send:
                      topic: diamh/${patient}/alarm
                      payload: {on: false, state: more_insulin}
                goto: more_insulin

              - if: critical < 4 and state != normal
                send:
                  topic: diamh/${patient}/alarm
                  payload: {on: false, state: normal}
                goto: normal

              - set:
                  readings: 0
                  critical: 0
