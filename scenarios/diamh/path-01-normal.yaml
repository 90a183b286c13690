# start -> Normal
mqrig: 1
name: path 1, Normal
include: [parts/devices.yaml, parts/cloud.yaml, parts/monitors.yaml]

params:
  log: ../../glucose-data/paths/01-normal.csv
  period: 5m                          # reading n comes at (n - 1) * period

mutants:
  path_length: 1

acceptance:
  a well patient gets no insulin:
    - expect: phone.state == normal and pump.units == 0 and not phone.alarm

    - wait_until: ${11 * period}
    - expect: phone.glucose == 137 and phone.state == normal and pump.units == 0
      within: ${patience}
