mqrig: 1
name: formats and properties
duration: 2s
payloads:
  probe/cbor: cbor
  probe/packed: {packed: {alarm: u1, level: u7}, encoding: hex}
retained:
  probe/packed: {alarm: 1, level: 5}
devices:
  hub:
    connection: {client_id: hub-7, connect_after: 1500ms, buffer: 1}
  probe:
    connection: {through: hub}
    rules:
      - received: probe/packed
      - every: 1s
        send:
          topic: probe/cbor
          payload: {level: "${tick}"}
          response_topic: replies
          correlation_data: q
          content_type: application/cbor
          expiry: 1m
          user_properties: {site: north}
monitors:
  all decode:
    always: {sent: probe/+}
    holds: packet.valid and msg.level > 0
  properties are kept:
    always: {sent: probe/cbor}
    holds: packet.user_properties.site == "north" and packet.expiry == 1m and packet.correlation_data == "q"
