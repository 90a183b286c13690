"""Posts each smoke alarm to a webhook, until the webhook has taken it.

BUG puts one mistake in: no_retry, no_timeout or no_key.
"""

import json
import os
import threading
import time
import urllib.request
import uuid

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

BUG = os.environ.get("BUG")
client = Client(CallbackAPIVersion.VERSION2, client_id="alerter", clean_session=False)
client.reconnect_delay_set(1, 4)


def post(room: str, number: int) -> None:
    while True:
        # The key lets the pager tell a repeat from a new alarm.
        key = uuid.uuid4().hex if BUG == "no_key" else f"{room}-{number}"
        body = json.dumps({"key": key, "room": room, "id": number}).encode()
        request = urllib.request.Request(os.environ["WEBHOOK"], body, {"Content-Type": "application/json"})
        try:
            urllib.request.urlopen(request, timeout=None if BUG == "no_timeout" else 10).close()
            return
        except OSError as error:
            print("cannot page:", error)
        if BUG == "no_retry":
            return
        time.sleep(2)


@client.connect_callback()
def subscribe(*_: object) -> None:
    client.subscribe("alarm/+", qos=1)


@client.message_callback()
def alert(_client: Client, _userdata: object, message: MQTTMessage) -> None:
    room, number = message.topic.split("/")[1], json.loads(message.payload)["id"]
    threading.Thread(target=post, args=(room, number), daemon=True).start()


client.connect(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
client.loop_forever()
