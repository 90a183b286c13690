# OpenAPS's oref0 in the loop with the simulated patient. It is no basis for treatment.
# It needs Node, and `npm install` in this folder.
mqrig: 1
name: oref0 looks after a simulated patient (no basis for treatment)
include: ../parts/safety.yaml
without: [pump, doctor]
clock: auto

params:
  basal: 0.9                          # U/h. It is more than this patient needs, so the loop must hold some back
  weight: 95.0

services:
  controller:
    command: node controller.js
    env:
      BASAL: ${basal}
    ready:
      subscribed: pump/status
      within: 30s

devices:
  pump:
    attached_to: body
    vars:
      rate: ${basal}
      until: 0s                       # when the temporary rate ends
      units: 0.0                      # given as boluses
      infused: 0.0
    flow:
      per: 1h
      rates:
        infused: rate
    show: [rate, units]
    rules:
      - after: 0s
        act: body.infuse
        with: ${rate}

      - action: bolus
        act: body.inject
        with: ${input}
        set:
          units: ${units + input}

      - received: pump/temp
        set:
          rate: ${msg.rate}
          until: ${now + msg.minutes * 1m}
        act: body.infuse
        with: ${rate}
        start_timer: {temp: "${until - now}"}

      - timeout: temp                 # so with no controller, it goes back to its own rate
        set:
          rate: ${basal}
        act: body.infuse
        with: ${rate}

      - every: 5m
        first: 5m1s
        send:
          topic: pump/status
          payload:
            time: ${unix_ms()}
            total: ${round(units + infused, 3)}
            rate: ${rate}
            minutes: ${round(max(until - now, 0s) / 1m)}

network:
  links: [controller]
  longest_outage: 8h
