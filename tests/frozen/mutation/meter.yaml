mqrig: 1
name: meter

messages:
  meter/use: {id: 1..9, units: 1..50}

devices:
  meter:
    vars:
      last: {start: 0, range: 0..9}
      high: false
    show: [high]
    rules:
      - received: meter/use
        if: msg.id > last
        set:
          last: ${msg.id}
          high: ${msg.units > 40}
        send:
          - {topic: meter/bill, payload: "${msg.units}"}
          - {topic: meter/log, payload: 7}

      - action: reset
        if: last >= 0
        set: {high: false}

acceptance:
  a small use is not high:
    - send: {topic: meter/use, payload: {id: 1, units: 5}}
    - expect: not meter.high

monitors:
  each use is billed once:
    when: {sent: meter/bill}
    preceded_by: {sent: meter/use, if: msg.units == trigger}
    one_to_one: true
