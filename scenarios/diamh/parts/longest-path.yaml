# The longest path's log and acceptance test, which the outside clouds take too.
mqrig: 1
include: devices.yaml

params:
  log: ../../../glucose-data/paths/07-problematic-more-insulin-normal.csv
  period: 5m                          # reading n comes at (n - 1) * period

acceptance:
  the patient recovers by stages:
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

    - wait_until: ${94 * period}
    - expect: >
        phone.state == normal and pump.units == 3 and phone.units == 3
        and not phone.alarm and not doctor.alarm
      within: ${patience}

    - wait_until: ${97 * period}
    - expect: phone.glucose == 120 and phone.state == normal and pump.units == 3
      within: ${patience}
