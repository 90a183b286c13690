# A fleet on Sparkplug B's topics. To break its historian: --set bug=skips_history, doubles or any_death.
# On the wall's clock, shorten it with `--set period=2s`.
mqrig: 1
name: a thousand trackers lose nothing in an outage
include: parts/tracker.yaml           # 1,000 trackers take six readings each, and hold them back while offline
clock: auto

params:
  bug: none

payloads:
  spBv1.0/fleet/#:
    protobuf: sparkplug.proto
    message: Payload

services:
  historian:
    setup: python3 -m grpc_tools.protoc -I. --python_out=$MQRIG_TMP sparkplug.proto   # for Python; the rig needs none
    command: python3 historian.py serve
    env:
      BUG: ${bug}
    ready:
      sent: spBv1.0/STATE/historian

faults:
  - disconnect tracker at ${2.5 * period} for ${period}
  - duplicate 2% to historian topic spBv1.0/fleet/NDATA/+
  - delay ${2.5 * period} 10% to historian topic spBv1.0/fleet/NDEATH/+   # so some deaths come after the next birth

acceptance:
  every reading is stored once:
    - wait_until: ${7 * period}
    - expect: forall(t.taken == 6 for t in tracker)
    - run: python3 historian.py summary
      expect: json.readings == 6 * trackers and json.millivolts == sum(t.total for t in tracker)
      within: 5s
      every: 1s

  every tracker ends up online:
    - wait_until: ${7 * period}
    - run: python3 historian.py summary
      expect: json.online == trackers and json.gaps == 0
      within: 5s
      every: 1s

monitors:
  a death bears the number of its birth:
    when:
      sent: spBv1.0/fleet/NDEATH/+node
    preceded_by:
      sent: spBv1.0/fleet/NBIRTH/${node}
      if: msg.metrics[0].long_value == trigger.metrics[0].long_value
    one_to_one: true

  the next birth has the next number:
    when:
      sent: spBv1.0/fleet/NDEATH/+node
    then:
      received: spBv1.0/fleet/NBIRTH/${node}
      by: historian
      if: msg.seq == 0 and msg.metrics[0].long_value == (trigger.metrics[0].long_value + 1) % 256
    within: ${4 * period}
