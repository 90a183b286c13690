# start -> Normal -> More Insulin
mqrig: 1
name: path 2, to More Insulin
include: [parts/devices.yaml, parts/cloud.yaml, parts/monitors.yaml]

params:
  log: ../../glucose-data/paths/02-more-insulin.csv
  period: 5m                          # reading n comes at (n - 1) * period

mutants:
  path_length: 2

acceptance:
  high readings bring one dose:
    - expect: phone.state == normal and pump.units == 0 and not phone.alarm

    - wait_until: ${19 * period}
    - expect: >
        phone.state == more_insulin and pump.units == 1 and phone.units == 1
        and not phone.alarm and not doctor.alarm
      within: ${patience}

    - wait_until: ${22 * period}
    - expect: phone.glucose == 167 and phone.state == more_insulin and pump.units == 1
      within: ${patience}
