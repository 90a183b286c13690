# start -> Normal -> More Insulin -> More Insulin
mqrig: 1
name: path 9, More Insulin again
include: [parts/devices.yaml, parts/cloud.yaml, parts/monitors.yaml]

params:
  log: ../../glucose-data/paths/09-more-insulin-again.csv
  period: 5m                          # reading n comes at (n - 1) * period

mutants:
  path_length: 3

acceptance:
  a second dose follows the first:
    - expect: phone.state == normal and pump.units == 0 and not phone.alarm

    - wait_until: ${19 * period}
    - expect: >
        phone.state == more_insulin and pump.units == 1 and phone.units == 1
        and not phone.alarm and not doctor.alarm
      within: ${patience}

    - wait_until: ${44 * period}
    - expect: >
        phone.state == more_insulin and pump.units == 2 and phone.units == 2
        and not phone.alarm and not doctor.alarm
      within: ${patience}

    - wait_until: ${47 * period}
    - expect: phone.glucose == 177 and phone.state == more_insulin and pump.units == 2
      within: ${patience}
