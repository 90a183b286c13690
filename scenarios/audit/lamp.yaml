# Two programs to try `mqrig audit` on, and a scenario that asks more of them than an audit can know.
# `--set program=naive.py` runs the one that fails.
mqrig: 1
name: the lamp rides out a bad network
clock: auto
params:
  program: sound.py

services:
  lamp:
    command: python3 ${program}
    ready:
      subscribed: lamp/set

faults:
  - lag 300ms from lamp
  - half-open lamp at 2s

acceptance:
  it obeys a command once it is back:
    - wait: 2s
    - expect: {connected: lamp}
      within: 3m
    - wait: 2s
    - send: {topic: lamp/set, payload: {lit: true}, qos: 1}
    - expect: {sent: lamp/state, if: msg.lit}
      within: 2s

monitors:
  it prints no traceback:
    never: {logged: lamp, if: '"Traceback" in msg'}
