"""Switches and dims each room's lights through Zigbee2MQTT. A device's description names its room.

BUG puts one mistake in: cold_start, full_commands or forgets.
"""

import json
import os
import uuid

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

BUG = os.environ.get("BUG")
client = Client(CallbackAPIVersion.VERSION2, client_id=f"automation-{uuid.uuid4().hex[:8]}")
room_of: dict[str, str] = {}
occupied: dict[str, bool] = {}
brightness: dict[str, int] = {}
offline: set[str] = set()
early: dict[str, MQTTMessage] = {}


def lights_near(device: str) -> list[str]:
    near = [name for name, room in room_of.items() if room == room_of[device]]
    return [name for name in near if name.startswith("light") and name not in offline]


def switch(light: str) -> None:
    state = "ON" if occupied.get(room_of[light]) else "OFF"
    if BUG == "full_commands":  # undoes what the dimmer did
        client.publish(f"zigbee2mqtt/{light}/set", json.dumps({"state": state, "brightness": 254}))
    else:
        client.publish(f"zigbee2mqtt/{light}/set/state", state)


@client.connect_callback()
def subscribe(*_: object) -> None:
    client.subscribe([("zigbee2mqtt/bridge/devices", 0), ("zigbee2mqtt/+", 0), ("zigbee2mqtt/+/availability", 0)])


@client.topic_callback("zigbee2mqtt/bridge/devices")
def discover(_client: Client, _userdata: object, message: MQTTMessage) -> None:
    if BUG == "cold_start" and message.retain:  # works only if the bridge starts later than this service
        return
    room_of.clear()
    room_of.update(
        {it["friendly_name"]: it["description"] for it in json.loads(message.payload) if "description" in it}
    )
    print("found", *room_of)
    for name in [name for name in early if name in room_of]:
        react(client, None, early.pop(name))


@client.topic_callback("zigbee2mqtt/+/availability")
def note_availability(_client: Client, _userdata: object, message: MQTTMessage) -> None:
    name = message.topic.split("/")[1]
    if json.loads(message.payload)["state"] == "offline":
        offline.add(name)
    elif name in offline:
        offline.remove(name)
        if name in room_of and name in lights_near(name) and BUG != "forgets":  # it may have missed a command
            switch(name)


@client.topic_callback("zigbee2mqtt/+")
def react(_client: Client, _userdata: object, message: MQTTMessage) -> None:
    name, report = message.topic.split("/")[1], json.loads(message.payload)
    if name not in room_of:  # the list is on another topic, so it may come later
        early[name] = message
        return
    if "brightness" in report:
        brightness[name] = report["brightness"]
    if "occupancy" in report:
        occupied[room_of[name]] = report["occupancy"]
        for light in lights_near(name):
            switch(light)
    if report.get("action") == "brightness_step_down":
        for light in lights_near(name):
            dimmed = max(1, brightness.get(light, 254) - report["action_step_size"])
            client.publish(f"zigbee2mqtt/{light}/set", json.dumps({"brightness": dimmed}))


client.connect(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
client.loop_forever()
