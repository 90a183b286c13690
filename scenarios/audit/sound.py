"""A paho client that passes every check of `mqrig audit`."""

import json
import os
from typing import Any

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion


def on_connect(client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
    if not reason.is_failure:
        client.subscribe("lamp/set", qos=1)
        client.publish("lamp/status", "online", qos=1, retain=True)


def on_message(client: Any, userdata: Any, message: Any) -> None:
    try:
        is_lit = bool(json.loads(message.payload)["lit"])
    except (ValueError, KeyError, TypeError) as error:
        print(f"ignored a message on {message.topic}: {error}")
        return
    client.publish("lamp/state", json.dumps({"lit": is_lit}), qos=1, retain=True)


client = mqtt.Client(CallbackAPIVersion.VERSION2, client_id="lamp", clean_session=False)
client.will_set("lamp/status", "offline", qos=1, retain=True)
client.on_connect = on_connect
client.on_message = on_message
client.connect_async(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
client.loop_forever(retry_first_connection=True)
