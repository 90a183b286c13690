# One patient's sensor, phone and pump, and their doctor's phone. The cloud is in cloud.yaml.
mqrig: 1
include: messages.yaml

params:
  patient: p1
  log: ../../../glucose-data/underdosed.csv
  period: null                        # a fixed time between readings, in place of the log's own times
  passed_over: 0                      # how many of its first readings are left out
  subject: null                       # these three settle a log that is ambiguous
  dates: null
  unit: null
  dose_qos: 0                         # from the phone to the pump
  patience: 3s                        # how long acceptance tests wait for a screen

devices:
  sensor:
    vars:
      glucose: {start: null, range: 1..1000}
    show: [glucose]
    rules:
      - replay:
          glucose: ${log}
          period: ${period}
          skip: ${passed_over}
          subject: ${subject}
          dates: ${dates}
          unit: ${unit}
        set:
          glucose: ${round(row.mgdl)}
        send:
          topic: diamh/${patient}/sensor
          payload:
            seq: ${tick}
            mgdl: ${glucose}

  phone:
    states: [normal, more_insulin, problematic]
    vars:
      glucose: {start: null, range: 1..1000}
      units: {start: 0, range: 0..}
      alarm: false
      doctor_knows: false
    show: [state, glucose, units, alarm, doctor_knows]
    rules:
      - received: diamh/${patient}/sensor
        set:
          glucose: ${msg.mgdl}
        send:
          topic: diamh/${patient}/glucose
          payload: ${msg}

      - received: diamh/${patient}/dose
        send:
          topic: diamh/${patient}/pump/dose
          qos: ${dose_qos}
          payload: ${msg}

      - received: diamh/${patient}/dose   # leaving Normal is the one change that no alarm message announces
        in: normal
        goto: more_insulin

      - received: diamh/${patient}/pump/delivered
        set:
          units: ${msg.total}

      - received: diamh/${patient}/alarm
        set:
          alarm: ${msg.on}
          doctor_knows: false
        choose:
          - if: msg.state == normal
            goto: normal
          - if: msg.state == more_insulin
            goto: more_insulin
          - goto: problematic

      - received: diamh/${patient}/alarm/seen
        set:
          doctor_knows: ${alarm}

  pump:
    vars:
      units: {start: 0, range: 0..}
      last_id: {start: 0, range: 0..}
    show: [units]
    rules:
      - received: diamh/${patient}/pump/dose
        if: msg.id > last_id          # a dose that arrives twice is given once
        set:
          last_id: ${msg.id}
          units: ${units + msg.units}
        send:
          topic: diamh/${patient}/pump/delivered
          payload:
            id: ${msg.id}
            units: ${msg.units}
            total: ${units}

  doctor:
    vars:
      alarm: false
      acknowledged: false
    show: [alarm, acknowledged]
    rules:
      - received: diamh/${patient}/alarm
        set:
          alarm: ${msg.on}
          acknowledged: false

      - action: acknowledge
        if: alarm
        set:
          acknowledged: true
        send:
          topic: diamh/${patient}/alarm/seen
          payload: {}

chart:
  value: phone.glucose
  lines:
    critical: 160
  marks:
    dose: pump.units
    alarm: phone.alarm

mutants:
  network:                            # the seven of Leotta and others (2019)
    - delay 2s from sensor
    - delay 4s from sensor
    - delay 2s to pump
    - delay 4s to pump
    - drop every 5 from sensor
    - drop every 10 from sensor
    - drop every 15 from sensor
