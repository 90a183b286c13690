# Written by `mqrig model tests`. It gathers the outputs, and on `read` shows those since the last time.
mqrig: 1

devices:
  listener:
    vars:
      unread: 0
      total: 0
      on_car_alarm: []
      new_on_car_alarm: []
    show: [unread, total, on_car_alarm]
    rules:
      - action: read
        set:
          total: ${unread}
          unread: 0
          on_car_alarm: ${new_on_car_alarm}
          new_on_car_alarm: []
      - received: "#"
        if: "topic == 'car/alarm'"
        set:
          unread: ${unread + 1}
          new_on_car_alarm: ${new_on_car_alarm + [msg]}
