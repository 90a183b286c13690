# The service subscribes once, at start. After a broker restart it reconnects and hears nothing.
mqrig: 1
name: the ledger outlives a broker restart
include: parts/shop.yaml

faults:
  - restart broker at 500ms

acceptance:
  a sale after the restart is counted:
    - wait: 3s
    - act: till.sell
      with: {id: 1, cents: 250}
    - expect: display.cents == 250
      within: 1s

monitors:
  the ledger reconnects:
    when: {disconnected: ledger}
    then: {connected: ledger}
    within: 2400ms
