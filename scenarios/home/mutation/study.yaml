mqrig: 1
also: ../more
marks:
  controller-7079ecee: it only repeats a command that the heater already obeys
  controller-6da241d4: it only repeats a command that the heater already obeys
  controller-e9619947: at a gap of 10 with none active, the next clause holds anyway
  controller-ebeea82d: at a gap from 10 to 11 with none active, the next clause holds anyway
  controller-4f809e3e: at a gap of 20 the last clause holds anyway, unless as_published
  controller-9f040e65: at a gap from 20 to 21 one of the last two clauses holds anyway, unless as_published
  controller-38af3e10: at a gap of 20 the last clause holds anyway, unless as_published
  controller-a07fce5d: above a gap of 20 the clause before it holds anyway
  heater-ee195849: an index is never below 0
