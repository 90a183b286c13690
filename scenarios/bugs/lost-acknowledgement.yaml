# The feeder ignores an id that it has seen, but the hub gives each retry a new one. So when the meal is served and only
# the answer is lost, the cat is fed twice. `--set fixed=true` keeps the id.
mqrig: 1
name: one press serves one meal

params:
  fixed: false

devices:
  hub:
    states: [idle, waiting]
    vars:
      request: 0
    show: [state]
    rules:
      - action: feed
        set:
          request: ${request + 1}
        send: &ask
          topic: feeder/serve
          payload: {id: "${request}"}
        goto: waiting
      - after: 30s
        in: waiting
        set:
          request: ${request if fixed else request + 1}
        send: *ask
        goto: waiting
      - received: feeder/served
        if: msg.id == request
        goto: idle

  feeder:
    vars:
      meals: 0
      last_id: 0
    show: [meals]
    rules:
      - received: feeder/serve
        set:
          meals: ${meals + 1 if msg.id > last_id else meals}
          last_id: ${max(last_id, msg.id)}
        send:
          topic: feeder/served
          payload: {id: "${msg.id}"}

acceptance:
  the cat is fed once:
    - wait: 10s
    - act: hub.feed
    - wait: 5m
    - expect: hub.state == idle and feeder.meals == 1
