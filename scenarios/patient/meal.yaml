# One meal and one dose, from rest. This is simulated, and no basis for treatment.
#   mqrig run scenarios/patient/meal.yaml --set grams=50 --set units=3 --set length=4h --html meal.html
mqrig: 1
name: a simulated meal of ${grams} g with ${units} U (no basis for treatment)
include: parts/body.yaml
duration: ${length}

params:
  grams: 50.0
  units: 2.0
  length: 8h

acceptance:
  the patient eats:
    - act: body.eat
      with: ${grams}
    - act: body.inject
      with: ${units}
    - expect: body.eaten == grams

chart:
  value: body.mmol
  lines: {low: 3.9, high: 10}
