# What must cross the wire, whatever the log and whoever implements the cloud.
mqrig: 1
include: messages.yaml

params:
  deadline: 1s                        # how long monitors allow, end to end

monitors:
  the system follows its specification:
    machine: spec.yaml
    within: ${deadline}

  each reading reaches the cloud:
    when:
      sent: diamh/+id/sensor
    then:
      received: diamh/${id}/glucose
      if: msg == trigger
    within: ${deadline}

  each dose reaches the pump:
    when:
      sent: diamh/+id/dose
    then:
      received: diamh/${id}/pump/dose
      if: msg == trigger
    within: ${deadline}

  no insulin without an order:
    when:
      sent: diamh/+id/pump/delivered
    preceded_by:
      sent: diamh/${id}/dose
      if: msg.id == trigger.id
    one_to_one: true

  each alarm reaches the doctor:
    when:
      sent: diamh/+id/alarm
    then:
      received: diamh/${id}/alarm
      by: doctor
      if: msg == trigger
    within: ${deadline}
