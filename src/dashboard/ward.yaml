# Members for the dashboard's tests: each patient's phone passes on what their sensor reads.
mqrig: 1
duration: 11m
members: {called: patient, count: 70, topics: "ward/${i}/#"}
devices:
  sensor:
    rules:
      - every: 150s
        send: {topic: "ward/${i}/sensor", payload: 120}
  phone:
    vars: {glucose: 0}
    show: [glucose]
    rules:
      - received: ward/${i}/sensor
        set: {glucose: "${msg}"}
        send: {topic: "ward/${i}/glucose", payload: "${msg}"}
chart: {value: phone.glucose}
monitors:
  a reading is passed on:
    when: {sent: ward/+patient/sensor}
    then: {sent: "ward/${patient}/glucose"}
    within: 1s
