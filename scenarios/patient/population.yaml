# DiaMH for patients who differ in weight and sensitivity. Each `--seed` gives other patients.
# They are simulated, and no basis for treatment.
mqrig: 1
name: DiaMH for ${patients} simulated patients (no basis for treatment)
include: parts/diamh-loop.yaml

params:
  patients: 20
  weight: 110.0
  variation: 0.08

members:
  called: patient
  count: ${patients}
  topics: diamh/${patient}/#
  params:
    patient: p${i}

devices:
  nurse:                              # each patient has one, so a failure names its patient
    attached_to: body
    invariant:
      never below 54 mg/dL: body.mgdl >= 54
    rules:
      - after: ${length}
        requires:
          in range for 70% of the time: body.in_range >= 70
