"""The same lamp as it is often first written. It works until something goes wrong."""

import json
import os
from typing import Any

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion


def on_message(client: Any, userdata: Any, message: Any) -> None:
    is_lit = bool(json.loads(message.payload).get("lit"))
    client.publish("lamp/state", json.dumps({"lit": is_lit}), retain=True)


client = mqtt.Client(CallbackAPIVersion.VERSION2)
client.will_set("lamp/status", "offline", retain=True)
client.on_message = on_message
client.connect(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
client.subscribe("lamp/set")
client.publish("lamp/status", "online", retain=True)
client.loop_forever()
