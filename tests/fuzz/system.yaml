# What faults, payloads and outside clients are tried on.
mqrig: 1
include: monitors.yaml
duration: 10m
gateway: {port: 0, deny: [publish secret/#, subscribe secret/#]}
payloads:
  as/json: {schema: {properties: {n: {type: integer}}}}
  as/cbor: cbor
  as/packed: {packed: {a: u1, b: i7, c: i16le / 10, d: f32, e: u64, f: text2}}
  as/protobuf: {protobuf: reading.proto}
devices:
  probe:
    count: 2
    connection: {persistent: true, keep_alive: 5s, buffer: 2, will: {topic: t/gone, retain: true, payload: x}}
    rules:
      - {every: 10s, send: {topic: "t/${i}", qos: "${1 + i}", payload: {at: "${tick}"}}}
      - {received: re/+}
      - {every: 35s, sleep: 7s}
  echo:
    connection: {through: hub}
    rules: [{received: t/+n, send: {topic: "re/${n}", payload: "${msg}", user_properties: "${packet.user_properties}"}}]
  hub: {}
