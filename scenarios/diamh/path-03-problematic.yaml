# start -> Normal -> More Insulin -> Problematic
mqrig: 1
name: path 3, to Problematic
include: [parts/devices.yaml, parts/cloud.yaml, parts/monitors.yaml]

params:
  log: ../../glucose-data/paths/03-problematic.csv
  period: 5m                          # reading n comes at (n - 1) * period

mutants:
  path_length: 3

acceptance:
  lasting high readings raise the alarm:
    - expect: phone.state == normal and pump.units == 0 and not phone.alarm

    - wait_until: ${19 * period}
    - expect: >
        phone.state == more_insulin and pump.units == 1 and phone.units == 1
        and not phone.alarm and not doctor.alarm
      within: ${patience}

    - wait_until: ${44 * period}
    - expect: >
        phone.state == problematic and pump.units == 2 and phone.units == 2
        and phone.alarm and doctor.alarm
      within: ${patience}
    - act: doctor.acknowledge
    - expect: doctor.acknowledged and phone.doctor_knows
      within: ${patience}

    - wait_until: ${47 * period}
    - expect: phone.glucose == 177 and phone.state == problematic and pump.units == 2
      within: ${patience}
