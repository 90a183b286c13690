# A back end on AWS IoT's shadow topics. To break it: --set bug=wrong_token, milliseconds, impatient or no_commit.
# On the wall's clock, shorten it with `--set silence=2s`.
mqrig: 1
name: the shadow follows its thermostat
include: parts/thermostats.yaml       # two thermostats, which report once a minute and obey deltas
clock: auto

params:
  bug: none

services:
  shadows:
    setup: python3 shadows.py create  # MQRIG_TMP is a scratch folder for this run
    command: python3 shadows.py serve
    env:
      BUG: ${bug}
      SILENCE_SECONDS: ${seconds(silence)}
    http_port: any                    # it is told which in HTTP_PORT, and tests reach it as http://shadows
    ready:
      subscribed: [$aws/things/+/shadow/update, $aws/things/+/shadow/get]
      http: /health

payloads:
  $aws/things/+/shadow/update/accepted:
    schema: accepted.schema.json

acceptance:
  a wish made over HTTP reaches the thermostat and the database:
    - http: POST http://shadows/things/thermostat-0/shadow
      json:
        state: {desired: {target: 23}}
    - expect: thermostat[0].target == 23
      within: 2s
    - http: GET http://shadows/things/thermostat-0/shadow
      expect: json.state.reported.target == 23 and not has(json.state.delta)
      within: ${silence / 4 + 2s}
      every: ${silence / 20}
    - run: [python3, shadows.py, show, thermostat-0]
      expect: json.reported.target == thermostat[0].target

  an update to an old version is refused:
    - wait: ${silence / 2}
    - http: POST http://shadows/things/thermostat-0/shadow
      json:
        state: {desired: {target: 5}}
        version: 0
      expect: status == 409

  a thermostat that loses power is shown offline:
    - http: GET http://shadows/things/thermostat-1/connectivity
      expect: json.connected
      within: ${silence / 4 + 2s}
      every: ${silence / 20}
    - act: thermostat[1].lose_power
    - http: GET http://shadows/things/thermostat-1/connectivity
      expect: not json.connected
      within: ${1.1 * silence + 2s}
      every: ${silence / 20}

monitors:
  each update is accepted under its own token:
    when:
      sent: $aws/things/+thing/shadow/update
    then:
      received: $aws/things/${thing}/shadow/update/accepted
      if: msg.clientToken == trigger.clientToken
    within: 2s

  replies have the documented shape, and the real time in seconds:
    always:
      sent: $aws/things/+/shadow/update/accepted
    holds: packet.valid and abs(msg.timestamp - unix_s()) <= 2

  a thermostat is marked offline after a silence, and no sooner:
    when:
      sent: $aws/things/+thing/shadow/update
    then:
      sent: $aws/events/presence/disconnected/${thing}
    not_before: ${silence}
    within: ${silence + 2s}
    unless:
      sent: $aws/things/${thing}/shadow/update
