# A made-up API, with the parts of AsyncAPI 3 that are easy to get wrong.
asyncapi: 3.0.0
info: {title: "Locks: ${all} of them", version: "1"}
servers:
  field: {host: broker.invalid, protocol: mqtt}
  archive: {host: kafka.invalid, protocol: kafka}
channels:
  open:
    address: locks/{lock-id}/open
    parameters:
      lock-id: {enum: [front, back]}
    messages:
      open:
        correlationId: {location: "$message.payload#/request/id"}
        payload: {$ref: "parts.json#/open"}
  opened:
    address: locks/{lock-id}/opened
    messages:
      opened:
        correlationId: {location: "$message.payload#/ref"}
        payload:
          type: object
          required: [ref, result]
          properties:
            ref: {type: integer}
            result: {enum: [done, "it's ${jammed}"]}
  time:
    address: time/ask
    messages:
      ask:
        correlationId: {location: "$message.header#/id"}
  state:
    address: locks/{lock-id}/state
    messages:
      state:
        payload: {type: string, enum: ["0", locked]}
  own-state:
    address: locks/server/state
    messages:
      state:
        contentType: application/json
        payload: {type: string, const: up}
  serial:
    address: serials/lock-{n}
    messages:
      serial:
        payload: {type: object, required: [serial], properties: {serial: {type: string, pattern: "^[A-Z]{3}$"}}}
        examples: [{payload: {serial: ABC}}]
  odd:
    address: odd
    messages:
      odd:
        payload: {type: integer, not: {minimum: 0}}
  picture:
    address: pictures
    messages:
      picture:
        payload: {schemaFormat: application/vnd.apache.avro;version=1.9.0, schema: {type: bytes}}
  shared:
    address: shared
    messages:
      shared:
        payload: {$ref: "https://schemas.invalid/shared.json"}
  log:
    address: log
    servers: [{$ref: "#/servers/archive"}]
operations:
  open:
    action: receive
    channel: {$ref: "#/channels/open"}
    bindings: {mqtt: {qos: 1}}
    traits: [{bindings: {mqtt: {qos: 2, retain: false}}}]
    reply:
      channel: {$ref: "#/channels/opened"}
  askTime:
    action: send
    channel: {$ref: "#/channels/time"}
    reply:
      address: {location: "$message.header#/replyTo"}
  state:
    action: receive
    channel: {$ref: "#/channels/state"}
    bindings: {mqtt: {retain: true}}
  ownState: {action: send, channel: {$ref: "#/channels/own-state"}}
  serial: {action: receive, channel: {$ref: "#/channels/serial"}}
  odd: {action: receive, channel: {$ref: "#/channels/odd"}}
  picture: {action: receive, channel: {$ref: "#/channels/picture"}}
  shared: {action: send, channel: {$ref: "#/channels/shared"}}
  log: {action: send, channel: {$ref: "#/channels/log"}}
