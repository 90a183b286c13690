# The command is retained, so that a lock which is away still gets it. So does one that reconnects an hour later.
# `--set fixed=true` has the lock obey each command once.
mqrig: 1
name: the door opens only when it is told to

params:
  fixed: false

devices:
  phone:
    vars:
      commands: 0
    rules:
      - action: unlock
        set:
          commands: ${commands + 1}
        send:
          topic: door/unlock
          qos: 1
          retain: true
          payload: {id: "${commands}"}

  lock:
    states: [locked, open]
    vars:
      obeyed: 0
    show: [state]
    rules:
      - received: door/unlock
        if: not fixed or msg.id > obeyed
        set:
          obeyed: ${msg.id}
        goto: open
      - after: 10s
        in: open
        goto: locked

acceptance:
  the door opens once, and then stays locked:
    - wait: 10s
    - act: phone.unlock
    - expect: lock.state == open
      within: 2m
    - expect: lock.state == locked
      within: 1m
    - expect: lock.state == locked
      throughout: 1h
