# DiaMH's own cloud looks after the simulated patient, who takes too little insulin with meals.
mqrig: 1
include: [life.yaml, ../../diamh/parts/cloud.yaml]

params:
  weight: 95.0                        # DiaMH gives whole units, which are too much for a lighter patient
  resting: 7.0
  grams_per_unit: 80.0
