# A scenario of format version 1. Every later release must run it and write the same trace.
mqrig: 1
name: frozen sample
duration: 12s

params:
  limit: 3
  deadline: 1s

messages:
  meter/+/load: {amps: 0..9, note?: text}

devices:
  meter:
    count: 2
    vars:
      id: ${uuid()}
    rules:
      - every: 4s
        first: ${i * 1s}
        jitter: 100ms
        send:
          topic: meter/${i}/load
          qos: 1
          payload:
            amps: ${min(9, tick + random_int(0, 2))}
            note: ${id} at ${iso_time()}

  switch:
    states: [closed, open]
    vars:
      trips: {start: 0, range: 0..}
    show: [state, trips]
    rules:
      - received: meter/+meter/load
        if: msg.amps >= limit
        set:
          trips: ${trips + 1}
        send:
          - topic: switch/${meter}
            payload: OFF
          - topic: raw
            payload: ${bytes("ff00")}
        goto: open
      - action: reset
        goto: closed

faults:
  - delay 200ms jitter 100ms from meter-0
  - duplicate nth 2 to switch
  - drop 20% from meter-1

acceptance:
  it trips and can be reset:
    - expect: switch.state == open
      within: 10s
    - act: switch.reset
    - expect: switch.state == closed

monitors:
  overloads are cut:
    when: {received: meter/+meter/load, if: msg.amps >= limit}
    then: {sent: "switch/${meter}"}
    within: ${deadline}
  cuts have a reason:
    when: {sent: switch/+meter}
    preceded_by: {sent: "meter/${meter}/load"}
  meters report:
    silence: {received: meter/+meter/load}
    at_most: 5s
  cuts are few:
    count: {sent: switch/+}
    at_most: 2
    per: 3s
  loads are in range:
    always: {received: meter/+/load}
    holds: msg.amps <= 9
  nothing is switched on:
    never: {sent: switch/+, if: msg == "ON"}
