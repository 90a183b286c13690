# start -> Normal -> Normal
mqrig: 1
name: path 8, Normal again
include: [parts/devices.yaml, parts/cloud.yaml, parts/monitors.yaml]

params:
  log: ../../glucose-data/paths/08-normal-again.csv
  period: 5m                          # reading n comes at (n - 1) * period

mutants:
  path_length: 2

acceptance:
  a full window of good readings changes nothing:
    - expect: phone.state == normal and pump.units == 0 and not phone.alarm

    - wait_until: ${19 * period}
    - expect: >
        phone.state == normal and pump.units == 0 and phone.units == 0
        and not phone.alarm and not doctor.alarm
      within: ${patience}

    - wait_until: ${22 * period}
    - expect: phone.glucose == 134 and phone.state == normal and pump.units == 0
      within: ${patience}
