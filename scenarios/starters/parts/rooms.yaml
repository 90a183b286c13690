# The world around the controller, and what is expected of it.
mqrig: 1
duration: 4500ms

network:                              # for `mqrig hunt --lasting`, which looks for faults that do lasting harm
  recover_within: 10s                 # how long the system may take to be well again after one

devices:
  thermometer:
    count: 2                          # thermometer-0 and thermometer-1; i is the index
    vars:
      celsius: 26
    show: [celsius]
    rules:
      - every: 1s
        set:
          celsius: ${celsius + 2}
        send:
          topic: room/${i}/temp
          qos: 1
          payload:
            celsius: ${celsius}

  fan:
    count: 2
    vars:
      running: false
    show: [running]                   # what a person, and so an acceptance test, can see
    rules:
      - received: room/${i}/fan
        set:
          running: ${msg.run}

acceptance:
  the fans start above 30 degrees and no sooner:
    - expect: not exists(f.running for f in fan)
      throughout: 2900ms
    - expect: forall(f.running for f in fan)
      within: 1s

monitors:
  heat is answered within half a second:
    when:
      sent: room/+room/temp           # +room captures one topic level
      if: msg.celsius > 30
    then:
      received: room/${room}/fan
    within: 500ms
