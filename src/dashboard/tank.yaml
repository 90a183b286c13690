# Physics for the dashboard's tests: rain fills a tank, and a pump drains it when its gauge reads high.
mqrig: 1
duration: 1d
devices:
  tank:
    vars: {litres: 100.0, showers: 0}
    show: [litres, showers]
    flow: {per: 1h, rates: {litres: -litres / 100}}
    rules:
      - every: 4h
        set: {litres: "${litres + 40}", showers: "${showers + 1}"}
      - action: drain
        set: {litres: "${litres - 40}"}
  gauge:
    attached_to: tank
    vars: {litres: 0}
    show: [litres]
    rules:
      - every: 30m
        set: {litres: "${round(tank.litres)}"}
        send: {topic: level, payload: "${litres}"}
  pump:
    attached_to: tank
    vars: {runs: 0}
    show: [runs]
    rules:
      - received: level
        if: msg > 120
        act: tank.drain
        set: {runs: "${runs + 1}"}
chart:
  value: tank.litres
  beside: gauge.litres
  marks: {rain: tank.showers, draw: pump.runs}
