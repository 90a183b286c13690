# The service's acknowledgement is lost and its connection drops, so the broker delivers the payment again.
mqrig: 1
name: the ledger books a redelivered payment once
include: parts/shop.yaml

faults:
  - withhold puback first 1 from ledger
  - disconnect ledger at 1s

acceptance:
  one sale is counted once:
    - act: till.sell
      with: {id: 1, cents: 250}
    - expect: display.cents == 250
      within: 900ms
    - expect: display.cents == 250
      throughout: 3500ms

monitors:
  each balance has a payment of its own:
    when: {sent: balance}
    preceded_by: {sent: payments}
    one_to_one: true
