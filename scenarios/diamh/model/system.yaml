# The simulated system, bound to its specification:
#   mqrig model walk scenarios/diamh/parts/spec.yaml --scenario scenarios/diamh/model/system.yaml
mqrig: 1
name: DiaMH, bound to its specification
include: [../parts/binding.yaml, ../parts/cloud.yaml, ../parts/monitors.yaml]
