"""Runs a room's fan once the room is above 30 degrees. It knows nothing of mqrig."""

import json
import os

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

client = Client(CallbackAPIVersion.VERSION2)


@client.connect_callback()
def subscribe(*_: object) -> None:
    client.subscribe("room/+/temp", qos=1)


@client.message_callback()
def control(_client: Client, _userdata: object, reading: MQTTMessage) -> None:
    celsius = json.loads(reading.payload)["celsius"]
    print(reading.topic, celsius)
    if celsius > 30:
        client.publish(reading.topic.replace("/temp", "/fan"), json.dumps({"run": True}), qos=1)


client.connect(os.environ.get("MQTT_HOST", "localhost"), int(os.environ.get("MQTT_PORT", 1883)))
client.loop_forever()
