# The leak guard asks once more if the valve does not answer, so it survives any one fault, but not two.
# `--set fixed=true` has it ask until it is answered.
mqrig: 1
name: a leak closes the valve

params:
  fixed: false

devices:
  guard:
    states: [dry, asking, asking_again, safe]
    rules:
      - action: wet
        send: &close {topic: valve/close, payload: NOW}
        goto: asking
      - after: 20s
        in: asking
        send: *close
        goto: asking_again
      - after: 20s
        in: asking_again
        if: fixed
        send: *close
        goto: asking_again
      - received: valve/closed
        goto: safe

  valve:
    states: [open, closed]
    show: [state]
    rules:
      - received: valve/close
        send: {topic: valve/closed, payload: DONE}
        goto: closed

acceptance:
  the water stops within three minutes:
    - wait: 10s
    - act: guard.wet
    - expect: valve.state == closed
      within: 3m
