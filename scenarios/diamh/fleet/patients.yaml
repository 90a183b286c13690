# DiaMH for thousands of patients, each with their own devices, cloud session, log and monitors.
# The logs are simulated: each patient lives through a different day of one of three week-long logs.
mqrig: 1
name: DiaMH for ${patients} patients
include: [../parts/devices.yaml, ../parts/cloud.yaml, ../parts/monitors.yaml]
duration: ${length}

params:
  patients: 2000
  length: 1d
  people: [adult, adolescent, child]

members:
  called: patient
  count: ${patients}
  topics: diamh/${patient}/#
  params:
    patient: p${i}
    log: ../../../glucose-data/${people[i % 3]}.csv
    passed_over: ${floor(i / 3) * 7 % 1728}    # a day is left after the last of these
