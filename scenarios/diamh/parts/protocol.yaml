# What DiaMH must do, as a trace expression. It says the same as the state machine in spec.yaml.
mqrig: 1
include: messages.yaml

params:
  deadline: 1s                        # how long monitors allow, end to end

monitors:
  the system follows its protocol:
    events:
      reading(critical):
        sent: diamh/+id/sensor
        with: {critical: msg.mgdl > 160}
      dose(units):
        sent: diamh/+id/pump/delivered
        with: {units: msg.units}
      alarm(on, state):
        sent: diamh/+id/alarm
        with: {on: msg.on, state: msg.state}

    trace: Window("normal", 0, 0)

    # What a decision calls for is shuffled with the readings that follow, which do not wait for it.
    where:
      Window(state, seen, high): >
        if (seen == 20 or (state == "normal" and high == 4))
          Decide(state, high)
        else
          (reading(true) Window(state, seen + 1, high + 1) \/ reading(false) Window(state, seen + 1, high))?

      Decide(state, high): >
        if (high < 4)
          (if (state != "normal") Alarm(false, "normal")) | Window("normal", 0, 0)
        else if (high <= 15)
          (if (state == "problematic") Alarm(false, "more_insulin")) | Treat("more_insulin")
        else
          Alarm(true, "problematic") | Treat("problematic")

      Treat(state): dose(1) within deadline | reading{0,4} \/ reading{5} Window(state, 0, 0)

      Alarm(on, state): alarm(on, state) within deadline
