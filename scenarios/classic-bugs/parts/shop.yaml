# A till, a display, and the paho service between them. `--set fixed=true` mends its bugs.
mqrig: 1
clock: auto

params:
  fixed: false

services:
  ledger:
    command: python3 ../ledger.py
    env:
      FIXED: ${fixed}
    ready:
      subscribed: payments

devices:
  till:
    rules:
      - action: sell
        send:
          topic: payments
          qos: 1
          payload: ${input}
  display:
    vars:
      cents: 0
    show: [cents]
    rules:
      - received: balance
        set:
          cents: ${msg}
