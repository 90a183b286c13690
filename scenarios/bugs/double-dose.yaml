# QoS 1 delivers at least once. This pump gives a dose for every copy of an order. `--set fixed=true` mends it.
mqrig: 1
name: each order gives one dose

params:
  fixed: false

devices:
  controller:
    vars:
      orders: 0
    rules:
      - action: order
        set:
          orders: ${orders + 1}
        send:
          topic: pump/dose
          qos: 1
          payload: {id: "${orders}", units: 2}

  pump:
    connection: {persistent: true}
    vars:
      units: 0
      last_id: 0
    show: [units]
    rules:
      - received: pump/dose
        if: not fixed or msg.id > last_id
        set:
          last_id: ${msg.id}
          units: ${units + msg.units}

acceptance:
  two orders give four units:
    - wait: 10s
    - act: controller.order
    - wait: 5m
    - expect: pump.units == 2
    - act: controller.order
    - wait: 5m
    - expect: pump.units == 4
