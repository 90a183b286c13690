# start -> Normal -> More Insulin -> Problematic -> Problematic
mqrig: 1
name: path 10, Problematic again
include: [parts/devices.yaml, parts/cloud.yaml, parts/monitors.yaml, parts/numbering.yaml]

params:
  log: ../../glucose-data/paths/10-problematic-again.csv
  period: 5m                          # reading n comes at (n - 1) * period

mutants:
  path_length: 4

acceptance:
  the alarm goes on while the problem does:
    - expect: phone.state == normal and pump.units == 0 and not phone.alarm

    - wait_until: ${14 * period}
    - expect: >
        phone.state == more_insulin and pump.units == 1 and phone.units == 1
        and not phone.alarm and not doctor.alarm
      within: ${patience}

    - wait_until: ${39 * period}
    - expect: >
        phone.state == problematic and pump.units == 2 and phone.units == 2
        and phone.alarm and doctor.alarm
      within: ${patience}
    - act: doctor.acknowledge
    - expect: doctor.acknowledged and phone.doctor_knows
      within: ${patience}

    - wait_until: ${64 * period}
    - expect: >
        phone.state == problematic and pump.units == 3 and phone.units == 3
        and phone.alarm and doctor.alarm
      within: ${patience}
    - act: doctor.acknowledge
    - expect: doctor.acknowledged and phone.doctor_knows
      within: ${patience}

    - wait_until: ${67 * period}
    - expect: phone.glucose == 161 and phone.state == problematic and pump.units == 3
      within: ${patience}
