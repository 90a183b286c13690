# Simulated things that keep a classic shadow.
# The topics and payloads follow https://docs.aws.amazon.com/iot/latest/developerguide/device-shadow-document.html
mqrig: 1

params:
  silence: 4m                         # after which a thermostat is offline; it reports four times in that

devices:
  thermostat:
    count: 2
    states: [powered, dead]
    vars:
      target: 19
    show: [target]
    rules:
      - connection: up                # was anything wished for while it was away?
        send:
          topic: $aws/things/thermostat-${i}/shadow/get

      - received: $aws/things/thermostat-${i}/shadow/get/accepted
        set:
          target: ${default(msg.state.delta.target, target)}

      - received: $aws/things/thermostat-${i}/shadow/update/delta
        in: powered
        set:
          target: ${default(msg.state.target, target)}

      - every: ${silence / 4}
        in: powered
        send:
          topic: $aws/things/thermostat-${i}/shadow/update
          qos: 1
          payload:
            clientToken: ${uuid()}
            state:
              reported:
                target: ${target}
                celsius: ${round(random_normal(target, 0.3), 1)}

      - received: $aws/things/thermostat-${i}/shadow/update/accepted   # it only listens

      - action: lose_power
        goto: dead
