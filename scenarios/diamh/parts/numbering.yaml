# Readings and doses are numbered 1, 2, 3 and so on. No other judge looks at the numbers.
mqrig: 1
include: messages.yaml

monitors:
  readings are numbered in turn:
    when:
      sent: diamh/+id/sensor
      if: msg.seq > 1
    preceded_by:
      sent: diamh/${id}/sensor
      if: msg.seq == trigger.seq - 1
    one_to_one: true

  doses are numbered in turn:
    when:
      sent: diamh/+id/dose
      if: msg.id > 1
    preceded_by:
      sent: diamh/${id}/dose
      if: msg.id == trigger.id - 1
    one_to_one: true
