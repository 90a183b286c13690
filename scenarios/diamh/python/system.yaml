# The system with the Python cloud, bound to its specification:
#   mqrig model walk scenarios/diamh/parts/spec.yaml --scenario scenarios/diamh/python/system.yaml
# On the wall's clock and a busy machine, add `--quiescence 300ms`, or a slow answer is taken for silence.
mqrig: 1
name: DiaMH with the Python cloud, bound to its specification
include: [../parts/binding.yaml, cloud.yaml]
