# The simulated patient's days: three meals, a sensor that lags and is noisy, a pump, and DiaMH's phones.
# It is no basis for treatment.
mqrig: 1
include: [body.yaml, ../../diamh/parts/devices.yaml]
without: [sensor, pump]
duration: ${length}

params:
  length: 1d
  meal: 40.0                          # grams, give or take a fifth
  grams_per_unit: 20.0                # what the patient asks of the pump at each meal
  lag: 10.0                           # minutes
  noise: 3.0                          # mg/dL, as a standard deviation
  dose_qos: 1                         # so an order from the phone is not lost, but may come twice
  checks_ids: true                    # with false, the pump gives a dose for each copy of an order

devices:
  meals:
    attached_to: [body, pump]
    vars: {grams: 0}
    rules:
      - &meal
        every: 1d
        first: 7h
        jitter: 30m
        set:
          grams: ${round(meal * (0.8 + 0.4 * random()))}
        do:
          - act: body.eat
            with: ${grams}
          - act: pump.bolus
            with: ${round(grams / grams_per_unit, 1)}
      - {<<: *meal, first: 12h30m}
      - {<<: *meal, first: 18h30m}

  sensor:
    attached_to: body
    vars:
      under_skin: ${18.0182 * resting}
      error: 0.0
      glucose: {start: null, range: 40..400}
    flow:
      per: 1m
      tolerance: 1.0e-5
      rates:
        under_skin: (body.mgdl - under_skin) / lag
    show: [glucose]
    rules:
      - every: 5m
        set:
          error: ${0.8 * error + 0.6 * random_normal(0, noise)}    # it drifts, as a real sensor's does
          glucose: ${max(40, min(round(under_skin + error), 400))}
        send:
          topic: diamh/${patient}/sensor
          payload:
            seq: ${tick}
            mgdl: ${glucose}

  pump:
    attached_to: body
    connection: {persistent: true}
    vars:
      units: {start: 0, range: 0..}
      last_id: {start: 0, range: 0..}
    show: [units]
    rules:
      - action: bolus
        act: body.inject
        with: ${input}

      - received: diamh/${patient}/pump/dose
        if: not checks_ids or msg.id > last_id
        act: body.inject
        with: ${msg.units}
        set:
          last_id: ${msg.id}
          units: ${units + msg.units}
        send:
          topic: diamh/${patient}/pump/delivered
          payload:
            id: ${msg.id}
            units: ${msg.units}
            total: ${units}

chart:
  value: body.mgdl
  beside: phone.glucose
  lines: {low: 54, high: 180}
  marks:
    meal: body.eaten
    dose: pump.units
