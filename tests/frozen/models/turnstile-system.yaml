mqrig: 1

params:
  most: 2

devices:
  gate:
    vars:
      credit: 0
    rules:
      - received: gate/in
        choose:
          - if: msg == "coin" and credit < most
            set: {credit: "${credit + 1}"}
            send: {topic: gate/out, payload: green}
          - if: msg == "coin"
            send: {topic: gate/out, payload: refund}
          - if: credit > 0
            set: {credit: "${credit - 1}"}
            send: {topic: gate/out, payload: turn}

binding:
  inputs:
    "*": {topic: gate/in, payload: "${name}"}
  outputs:
    red: []
    "*": {topic: gate/out, payload: "${name}"}
