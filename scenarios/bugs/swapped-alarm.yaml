# MQTT keeps order only within a topic, and here "on" and "off" have one each. The siren obeys whichever comes last.
# `--set fixed=true` has it go by the detector's count.
mqrig: 1
name: the siren follows the smoke

params:
  fixed: false

devices:
  detector:
    vars:
      changes: 0
    rules:
      - action: sense
        set:
          changes: ${changes + 1}
        send:
          topic: alarm/${input}
          qos: 1
          payload: {change: "${changes}"}

  siren:
    connection: {persistent: true}
    vars:
      sounding: false
      latest: 0
    show: [sounding]
    rules:
      - received: alarm/+word
        if: not fixed or msg.change > latest
        set:
          latest: ${msg.change}
          sounding: ${word == "on"}

acceptance:
  a puff of smoke passes, and a fire is heard:
    - wait: 10s
    - {act: detector.sense, with: "on"}
    - wait: 500ms
    - {act: detector.sense, with: "off"}
    - wait: 2m
    - expect: not siren.sounding
    - {act: detector.sense, with: "on"}
    - expect: siren.sounding
      within: 2m
