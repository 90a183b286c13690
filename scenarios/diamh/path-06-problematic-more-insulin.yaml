# start -> Normal -> More Insulin -> Problematic -> More Insulin
mqrig: 1
name: path 6, to Problematic and back to More Insulin
include: [parts/devices.yaml, parts/cloud.yaml, parts/monitors.yaml]

params:
  log: ../../glucose-data/paths/06-problematic-more-insulin.csv
  period: 5m                          # reading n comes at (n - 1) * period

mutants:
  path_length: 4

acceptance:
  the alarm ends when the patient improves:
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

    - wait_until: ${69 * period}
    - expect: >
        phone.state == more_insulin and pump.units == 3 and phone.units == 3
        and not phone.alarm and not doctor.alarm
      within: ${patience}

    - wait_until: ${72 * period}
    - expect: phone.glucose == 211 and phone.state == more_insulin and pump.units == 3
      within: ${patience}
