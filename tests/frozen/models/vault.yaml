mqrig: 1
name: vault

params:
  limit: 1000000
  tries: 3

messages:
  deposit: 1..500000

machine:
  vars:
    balance: {start: 0, range: 0..2000000}
    knocks: {start: 0, range: 0..9}
  rules:
    - action: deposit
      if: balance + input <= limit
      set:
        balance: ${balance + input}

    - action: knock
      if: knocks < tries
      set:
        knocks: ${knocks + 1}

    - action: open
      if: balance >= 1000000
      send: {topic: vault/door, payload: FULL}
