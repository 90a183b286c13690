# start -> Normal -> More Insulin -> Problematic -> More Insulin -> Normal
mqrig: 1
name: path 7, to Problematic and back to Normal by More Insulin
include: [parts/longest-path.yaml, parts/cloud.yaml, parts/monitors.yaml]

mutants:
  path_length: 5
