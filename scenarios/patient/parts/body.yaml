# A simulated patient with type 1 diabetes, by the model of Hovorka and others (2004). It is no basis for treatment.
# Times are in minutes, glucose in mmol, insulin in mU and volumes in litres.
mqrig: 1

params:
  weight: 70.0                        # kg
  sensitivity: 1.0                    # times the model's own sensitivity to insulin
  variation: 0.0                      # by about what share both differ from one patient, and one seed, to the next
  resting: 6.0                        # mmol/L at the start, from 4.5 up. The first infusion is what holds it there

  k12: 0.066                          # glucose that comes back from the tissues
  ka1: 0.006                          # how quickly insulin acts on its transport,
  ka2: 0.06                           # its disposal,
  ka3: 0.03                           # and its production
  si1: 51.2e-4                        # and how strongly
  si2: 8.2e-4
  si3: 520.0e-4
  ke: 0.138                           # insulin's elimination
  vi: 0.12                            # volumes for each kg
  vg: 0.16
  ag: 0.8                             # the share of a meal that is absorbed
  tg: 40.0                            # until the absorption of a meal, and of insulin, is at its peak
  ti: 55.0
  egp0: 0.0161                        # what the liver makes with no insulin, for each kg
  f01: 0.0097                         # what is used with no insulin, for each kg

devices:
  body:
    vars:
      kg: ${weight * exp(variation * max(-2, min(random_normal(0, 1), 2)))}
      gain: ${sensitivity * exp(variation * max(-2, min(random_normal(0, 1), 2)))}

      # At rest, insulin times `gain` is the root z of  square z^2 = 2 half z + k12 surplus.
      surplus: ${egp0 - f01 - 0.003 * max(resting - 9, 0) * vg}
      square: ${si2 * (egp0 * si3 + si1 * resting * vg)}
      half: ${(surplus * si2 - egp0 * si3 * k12) / 2}
      insulin: ${(half + sqrt(half * half + square * k12 * surplus)) / square / gain}    # mU/L in plasma
      need: ${insulin * ke * vi * kg}
      infusion: ${need}

      glucose: ${resting}             # mmol/L in plasma
      x1: ${gain * si1 * insulin}
      x2: ${gain * si2 * insulin}
      x3: ${gain * si3 * insulin}
      tissues: ${x1 * glucose / (k12 + x2)}    # the model's Q2, divided by the volume as `glucose` is
      s1: ${infusion * ti}            # insulin under the skin
      s2: ${s1}
      d1: 0.0                         # glucose in the gut
      d2: 0.0
      eaten: 0.0
      minutes: 0.0
      astray: 0.0                     # how many of them were outside 70 to 180 mg/dL
    flow:
      per: 1m
      tolerance: 1.0e-5
      rates:
        glucose: >-
          k12 * tissues - x1 * glucose + d2 / (tg * vg * kg)
          + (egp0 * max(1 - x3, 0) - f01 * min(glucose / 4.5, 1)) / vg - 0.003 * max(glucose - 9, 0)
        tissues: x1 * glucose - (k12 + x2) * tissues
        s1: infusion - s1 / ti
        s2: (s1 - s2) / ti
        insulin: s2 / (ti * vi * kg) - ke * insulin
        x1: ka1 * (gain * si1 * insulin - x1)
        x2: ka2 * (gain * si2 * insulin - x2)
        x3: ka3 * (gain * si3 * insulin - x3)
        d1: -d1 / tg
        d2: (d1 - d2) / tg
        minutes: 1
        astray: 1 if glucose < 70 / 18.0182 or glucose > 180 / 18.0182 else 0
    show:
      mmol: ${glucose}
      mgdl: ${18.0182 * glucose}
      in_range: ${100 - 100 * astray / max(minutes, 1)}    # percent
      eaten: ${eaten}                 # grams
    rules:
      - action: eat                   # grams of carbohydrate
        set:
          d1: ${d1 + ag * input * 1000 / 180.16}
          eaten: ${eaten + input}
      - action: inject                # units
        set:
          s1: ${s1 + 1000 * input}
      - action: infuse                # units an hour, from now on
        set:
          infusion: ${input * 1000 / 60}
