# What the screens must show throughout any log, whichever cloud there is.
mqrig: 1
include: devices.yaml

acceptance:
  the phone shows the latest reading:
    - expect: phone.glucose == sensor.glucose
      throughout: run
      grace: ${patience}

  the phone shows the insulin given:
    - expect: phone.units == pump.units
      throughout: run
      grace: ${patience}

  insulin flows when the phone says so:
    - expect: phone.state != normal implies pump.units > 0
      throughout: run
      grace: ${patience}

  a problem raises the alarm:
    - expect: phone.alarm iff phone.state == problematic
      throughout: run
      grace: ${patience}

  the doctor sees the same alarm:
    - expect: doctor.alarm == phone.alarm
      throughout: run
      grace: ${patience}
