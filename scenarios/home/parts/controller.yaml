# The temperature controller of Rajan and others, with their assertions N1 to N5 and H1 to H4 as its contracts.
# One heater runs while the room is less than 10 degrees below its target, three up to 20, and from there all.
mqrig: 1

params:
  as_published: false                 # `> 20` in the bind rule and in H4, where N5 has `>= 20`
  settling: 500ms                     # for a command to reach a heater, and its announcement to come back

devices:
  controller:
    states: [idle, starting, running]
    vars:
      goal: null
      measured: null
      gap: null
      active: null                    # the first this many of `bound` are on
    peers:
      bound:
        kind: heater
        if: peer.location == "living room"

    rules:
      - action: start
        set:
          goal: ${input}
        goto: starting

      - received: home/temperature
        in: [starting, running]
        set:
          measured: ${msg}
          gap: ${goal - measured}
        choose:
          - if: gap < 10
            set:
              active: ${min(1, len(bound))}
          - if: gap < 20
            set:
              active: ${min(3, len(bound))}
          - set:
              active: ${len(bound)}
        do:
          - for: n, heater in bound
            if: heater.on != (n < active) or heater.setpoint != goal
            send:
              topic: home/${heater.name}/set
              payload:
                on: ${n < active}
                setpoint: ${goal}
        send:
          topic: home/display
          payload:
            active: ${active}
        goto: running

      - bind: bound
        in: running
        do:
          - if: >
              (gap < 10 and active < 1) or (gap >= 10 and gap < 20 and active < 3)
              or gap > 20 or (gap == 20 and not as_published)
            set:
              active: ${active + 1}
            send:
              - topic: home/${peer.name}/set
                payload:
                  on: true
                  setpoint: ${goal}
              - topic: home/display
                payload:
                  active: ${active}
        ensures:
          H4 a new heater starts just when it is needed:
            expect: >
              (goal - measured < 10 and old(active) < 1
               or goal - measured >= 10 and goal - measured < 20 and old(active) < 3
               or (goal - measured > 20 if as_published else goal - measured >= 20))
              iff (peer.on and active == old(active) + 1)
            within: ${settling}

      - unbind: bound
        in: running
        set:
          active: ${min(active, len(bound))}
        do:
          - for: heater in slice(bound, 0, active)      # a spare takes the place of one that ran
            if: not heater.on
            send:
              topic: home/${heater.name}/set
              payload:
                on: true
                setpoint: ${goal}
        send:
          topic: home/display
          payload:
            active: ${active}

      - action: stop
        goto: idle
        do:
          - for: heater in bound
            send:
              topic: home/${heater.name}/set
              payload:
                on: false
                setpoint: ${goal}
        send:
          topic: home/display
          payload: {active: 0}

    invariant:
      N1 no more run than there are: state == running implies active <= len(bound)
      N2 one runs under 10 degrees: >
        state == running and len(bound) > 0 and goal - measured < 10 implies active == 1
      N3 three run from 10 to 20: >
        state == running and len(bound) >= 3 and goal - measured >= 10 and goal - measured < 20
        implies active == 3
      N4 or all, if there are fewer: >
        state == running and len(bound) < 3 and goal - measured >= 10 and goal - measured < 20
        implies active == len(bound)
      N5 all run from 20 degrees: state == running and goal - measured >= 20 implies active == len(bound)
      H1 those that run are on:
        expect: state == running implies forall(h.on for h in slice(bound, 0, active))
        within: ${settling}
      H2 the rest are off:
        expect: state == running implies forall(not h.on for h in slice(bound, active))
        within: ${settling}
      H3 those that run have the target:
        expect: state == running implies forall(h.setpoint == goal for h in slice(bound, 0, active))
        within: ${settling}
