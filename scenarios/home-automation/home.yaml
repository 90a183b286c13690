# Motion lights on Zigbee2MQTT's topics. To break the service: --set bug=cold_start, full_commands or forgets.
# On the wall's clock, shorten it with `--set timeout=1s`.
mqrig: 1
name: lights follow motion
include: parts/house.yaml             # a bridge, and behind it two lights, two motion sensors and a dimmer
clock: auto

params:
  bug: none

retained:                             # on the broker before the service starts
  zigbee2mqtt/bridge/devices:
    - {ieee_address: "0x0000000000000010", type: Router, friendly_name: light_0, description: hall}
    - {ieee_address: "0x0000000000000011", type: Router, friendly_name: light_1, description: porch}
    - {ieee_address: "0x0000000000000020", type: EndDevice, friendly_name: motion_0, description: hall}
    - {ieee_address: "0x0000000000000021", type: EndDevice, friendly_name: motion_1, description: porch}
    - {ieee_address: "0x0000000000000030", type: EndDevice, friendly_name: dimmer, description: hall}

services:
  automation:                         # it picks a random client id, and faults and monitors still know it by this name
    command: python3 automation.py
    env:
      BUG: ${bug}
    ready:
      subscribed: [zigbee2mqtt/bridge/devices, zigbee2mqtt/+, zigbee2mqtt/+/availability]

faults:
  - delay 50ms to automation

acceptance:
  the hall light follows motion, and keeps its brightness:
    - act: motion[0].enter
    - expect: light[0].power == ON
      within: 2s
    - act: dimmer.dim
    - expect: light[0].brightness == 190 and light[0].power == ON
      within: 2s
    - act: motion[0].leave
    - expect: light[0].power == OFF
      within: 2s
    - act: motion[0].enter
    - expect: light[0].power == ON and light[0].brightness == 190
      within: 2s

  the porch light catches up once it is plugged in again:
    - act: light[1].unplug
    - act: motion[1].enter            # the bridge has not noticed yet, so this command goes nowhere
    - expect: light[1].power == OFF
      throughout: ${1.5 * timeout}
    - act: light[1].plug_in
    - expect: light[1].power == ON
      within: 2s

monitors:
  a command is answered, unless the light went offline:
    when:
      sent: zigbee2mqtt/+name/set/#   # both /set and /set/state
      by: automation
    then:
      sent: zigbee2mqtt/${name}
    within: ${timeout + 1s}
    unless:
      sent: zigbee2mqtt/${name}/availability
      if: msg.state == "offline"

  commands are not retained:
    never:
      sent: zigbee2mqtt/+/set/#
      if: packet.retain
