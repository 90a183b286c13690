# How spec.yaml meets the devices, for `mqrig model walk` and for the scenarios that `mqrig model tests` writes.
mqrig: 1
include: devices.yaml

binding:
  captures:
    id: ${patient}
  counters: [seq]

  plays: sensor                       # a walk sends the readings itself
  quiescence: 50ms

  period: 5m                          # a written test has the sensor replay them
  patience: ${patience}
  log:
    parameter: log
    columns:
      mgdl: ${msg.mgdl}

  screens:
    - in: normal
      expect: phone.state == normal and not phone.alarm and not doctor.alarm
    - in: more_insulin
      expect: phone.state == more_insulin and not phone.alarm and not doctor.alarm
    - in: problematic
      expect: phone.state == problematic and phone.alarm and doctor.alarm
    - on: diamh/+/pump/delivered
      expect: pump.units == ${count} and phone.units == ${count}
    - on: diamh/+/sensor
      expect: phone.glucose == ${msg.mgdl}
