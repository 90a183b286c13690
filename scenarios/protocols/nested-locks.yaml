# Locks are released in the reverse of the order they were taken in, however deep they nest. No regular pattern says so.
mqrig: 1
name: each robot's locks nest
duration: 1m

params:
  careless: false                     # release the oldest lock first

devices:
  robot:
    count: 2
    vars:
      held: []
    rules:
      - every: 1s
        choose:
          - if: now <= 30s and (len(held) == 0 or random() < 0.6)
            set:
              held: ${held + [tick]}
            send: {topic: "robot/${i}/acquire", payload: "${tick}"}
          - if: len(held) > 0 and careless
            send: {topic: "robot/${i}/release", payload: "${held[0]}"}
            set:
              held: ${slice(held, 1)}
          - if: len(held) > 0
            send: {topic: "robot/${i}/release", payload: "${held[-1]}"}
            set:
              held: ${slice(held, 0, -1)}

monitors:
  the last lock taken is the first released:
    events:
      acquire(lock): {sent: robot/+robot/acquire, with: {lock: msg}}
      release(lock): {sent: robot/+robot/release, with: {lock: msg}}
    trace: Nested
    where:
      Nested: "{let lock; acquire(lock) Nested release(lock)}*"
    must_finish: true
