# Smoke alarms reach a pager's webhook. To break the service: --set bug=no_retry, no_timeout or no_key.
# Each shows only under a fault, which `mqrig hunt --lasting` finds.
mqrig: 1
name: alarms reach the pager
clock: auto

params:
  bug: none
  deadline: 30s

devices:
  detector:
    vars: {alarms: 0}
    rules:
      - action: smell_smoke
        set:
          alarms: ${alarms + 1}
        send:
          topic: alarm/kitchen
          payload: {id: "${alarms}"}
          qos: 1

  pager:
    http: true                        # the service finds it in MQRIG_URL_PAGER
    vars: {keys: []}
    show:
      pages: ${len(keys)}
    rules:
      - requested: POST /alerts
        if: msg.key not in keys       # a repeat gets the default answer, 200, and pages nobody
        set:
          keys: ${keys + [msg.key]}
        respond: 201

services:
  alerter:
    command: python3 alerter.py
    env:
      BUG: ${bug}
      WEBHOOK: $MQRIG_URL_PAGER/alerts
    ready:
      subscribed: alarm/+

acceptance:
  one alarm is one page:
    - act: detector.smell_smoke
    - expect: pager.pages == 1
      within: ${deadline}
    - expect: pager.pages == 1
      throughout: ${deadline / 2}

monitors:
  each alarm reaches the pager:
    when: {received: alarm/+room, by: alerter}
    then:
      served: POST /alerts            # only an answer from 200 to 299 counts
      by: pager
      if: msg.room == room and msg.id == trigger.id
    within: ${deadline}
