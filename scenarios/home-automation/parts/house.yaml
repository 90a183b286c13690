# Simulated Zigbee devices, as Zigbee2MQTT shows them on MQTT.
# The topics and payloads follow https://www.zigbee2mqtt.io/guide/usage/mqtt_topics_and_messages.html
mqrig: 1

params:
  timeout: 10m                        # until the bridge calls a silent light offline; Zigbee2MQTT's default

devices:
  bridge:
    connection:
      client_id: zigbee2mqtt
      will:
        topic: zigbee2mqtt/bridge/state
        retain: true
        payload: {state: offline}
    rules:
      - connection: up
        send:
          topic: zigbee2mqtt/bridge/state
          retain: true
          payload: {state: online}

  light:
    count: 2
    connection:
      through: bridge                 # it has no connection of its own, and shares the bridge's
    states: [plugged_in, unplugged]
    vars:
      power: {start: OFF, one_of: [ON, OFF]}
      brightness: {start: 254, range: 0..254}
    show: [power, brightness]
    rules:
      - received: zigbee2mqtt/light_${i}/set          # JSON with only the fields that change
        in: plugged_in
        set:
          power: ${default(msg.state, power)}
          brightness: ${default(msg.brightness, brightness)}
        send: &report
          topic: zigbee2mqtt/light_${i}
          payload:
            state: ${power}
            brightness: ${brightness}

      - received: zigbee2mqtt/light_${i}/set/state    # a plain ON or OFF
        in: plugged_in
        set:
          power: ${msg}
        send: *report

      - connection: up
        in: plugged_in
        send: &online
          topic: zigbee2mqtt/light_${i}/availability
          retain: true
          payload: {state: online}

      - action: unplug
        set:
          power: OFF
        goto: unplugged

      - after: ${timeout}             # the bridge takes a while to notice
        in: unplugged
        send:
          topic: zigbee2mqtt/light_${i}/availability
          retain: true
          payload: {state: offline}

      - action: plug_in
        goto: plugged_in
        send: *online

  motion:
    count: 2
    connection:
      through: bridge
    rules:
      - action: enter
        send:
          topic: zigbee2mqtt/motion_${i}
          payload: {occupancy: true, battery: 87}
      - action: leave
        send:
          topic: zigbee2mqtt/motion_${i}
          payload: {occupancy: false, battery: 87}

  dimmer:
    connection:
      through: bridge
    rules:
      - action: dim
        send:
          topic: zigbee2mqtt/dimmer
          payload: {action: brightness_step_down, action_step_size: 64}
