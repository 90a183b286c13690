# DiaMH in the loop, with its cloud unchanged. This is simulated, and no basis for treatment.
#   mqrig hunt scenarios/patient/diamh.yaml --lasting --set checks_ids=false
mqrig: 1
name: DiaMH looks after a simulated patient (no basis for treatment)
include: [parts/diamh-loop.yaml, parts/safety.yaml]
