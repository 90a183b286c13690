# A simulated battery tracker, which is a Sparkplug B edge node. Its readings are random noise.
# The topics, births, deaths and numbering follow the Eclipse Sparkplug specification, 3.0.
mqrig: 1

params:
  trackers: 1000
  period: 10m                         # between readings

devices:
  tracker:
    count: ${trackers}
    states: [offline, online]
    vars:
      life: 0                         # Sparkplug's bdSeq, which ties a death to its birth
      seq: 0                          # counts the messages of one life
      millivolts: 3700
      taken: 0
      total: 0
    show: [taken, total]

    connection:
      client_id: TRK-${1000 + i}
      connect_after: ${period * i / trackers}   # a staggered start
      buffer: 100                     # what it sends while offline waits, and follows its next birth
      will:                           # worked out afresh at each connect
        topic: spBv1.0/fleet/NDEATH/${client_id}
        qos: 1
        payload:
          timestamp: ${unix_ms()}
          metrics:
            - {name: bdSeq, datatype: 4, long_value: "${life}"}

    rules:
      - connection: up
        goto: online
        send:
          topic: spBv1.0/fleet/NBIRTH/${client_id}
          payload:
            timestamp: ${unix_ms()}
            seq: 0
            metrics:
              - {name: bdSeq, timestamp: "${unix_ms()}", datatype: 4, long_value: "${life}"}
              - {name: Node Control/Rebirth, timestamp: "${unix_ms()}", datatype: 11, boolean_value: false}
              - {name: Battery, alias: 1, timestamp: "${unix_ms()}", datatype: 7, int_value: "${millivolts}"}

      - connection: down
        goto: offline
        set:
          life: ${(life + 1) % 256}
          seq: 0

      - every: ${period}
        jitter: ${0.95 * period}
        if: tick <= 6
        set:
          millivolts: ${round(random_normal(3700 - 5 * tick, 20))}
          seq: ${(seq + 1) % 256}
          taken: ${taken + 1}
          total: ${total + millivolts}
        send:
          topic: spBv1.0/fleet/NDATA/${client_id}
          payload:
            timestamp: ${unix_ms()}
            seq: ${seq}
            metrics:
              - alias: 1
                timestamp: ${unix_ms()}
                is_historical: ${state == offline}
                int_value: ${millivolts}
