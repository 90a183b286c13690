# The ledger skips a payment that it has booked, but starts its list afresh at each connect. That is just when the
# broker sends again what was never acknowledged. `--set fixed=true` keeps the list.
mqrig: 1
name: each payment is booked once

params:
  fixed: false

devices:
  till:
    rules:
      - action: sell
        send:
          topic: payments
          qos: 1
          payload: ${input}

  ledger:
    connection: {persistent: true}
    vars:
      cents: 0
      booked: []
    show: [cents]
    rules:
      - connection: up
        if: not fixed
        set:
          booked: []
      - received: payments
        if: msg.id not in booked
        set:
          booked: ${booked + [msg.id]}
          cents: ${cents + msg.cents}

acceptance:
  two sales add up:
    - wait: 10s
    - {act: till.sell, with: {id: 1, cents: 250}}
    - wait: 1m
    - {act: till.sell, with: {id: 2, cents: 400}}
    - wait: 2m
    - expect: ledger.cents == 650
