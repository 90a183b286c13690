# What DiaMH's devices say to each other. The second level of each topic is the patient's id.
mqrig: 1

messages:
  diamh/+/sensor:                     # sensor to phone
    seq: 1..
    mgdl: 1..1000
  diamh/+/glucose:                    # phone to cloud
    seq: 1..
    mgdl: 1..1000
  diamh/+/dose:                       # cloud to phone
    id: 1..
    units: 1..1
  diamh/+/alarm:                      # cloud to phone and doctor
    on: bool
    state: [normal, more_insulin, problematic]
  diamh/+/alarm/seen: {}              # doctor to phone
  diamh/+/pump/dose:                  # phone to pump
    id: 1..
    units: 1..1
  diamh/+/pump/delivered:             # pump to phone
    id: 1..
    units: 1..1
    total: 1..
