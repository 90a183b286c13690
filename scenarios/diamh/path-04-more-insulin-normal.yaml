# start -> Normal -> More Insulin -> Normal
mqrig: 1
name: path 4, to More Insulin and back to Normal
include: [parts/devices.yaml, parts/cloud.yaml, parts/monitors.yaml]

params:
  log: ../../glucose-data/paths/04-more-insulin-normal.csv
  period: 5m                          # reading n comes at (n - 1) * period

mutants:
  path_length: 3

acceptance:
  one dose is enough:
    - expect: phone.state == normal and pump.units == 0 and not phone.alarm

    - wait_until: ${19 * period}
    - expect: >
        phone.state == more_insulin and pump.units == 1 and phone.units == 1
        and not phone.alarm and not doctor.alarm
      within: ${patience}

    - wait_until: ${44 * period}
    - expect: >
        phone.state == normal and pump.units == 1 and phone.units == 1
        and not phone.alarm and not doctor.alarm
      within: ${patience}

    - wait_until: ${47 * period}
    - expect: phone.glucose == 114 and phone.state == normal and pump.units == 1
      within: ${patience}
