# A study file of format version 1. Every later release must read it, and find the same mutants by these ids.
mqrig: 1
operators: [relational, remove-assignment, remove-send, drop]
disabled: []
marks:
  light-115d7960: nothing reads `visits`
