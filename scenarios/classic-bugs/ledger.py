"""Adds up payments, with two bugs that a quiet network never shows. FIXED=true mends both."""

import json
import os

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

FIXED = os.environ.get("FIXED") == "true"
client = Client(CallbackAPIVersion.VERSION2, client_id="ledger", clean_session=False)
client.reconnect_delay_set(1, 1)
booked: list[tuple[int, int]] = []


@client.connect_callback()
def subscribe_again(*_: object) -> None:
    if FIXED:  # a broker that has restarted has forgotten the subscription
        client.subscribe("payments", qos=1)


@client.message_callback()
def book(_client: Client, _userdata: object, message: MQTTMessage) -> None:
    payment = json.loads(message.payload)
    entry = (payment["id"], payment["cents"])
    if FIXED and entry in booked:  # QoS 1 is at least once
        return
    booked.append(entry)
    print("booked", payment)
    client.publish("balance", sum(cents for _, cents in booked), qos=1)


client.connect(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
client.subscribe("payments", qos=1)
client.loop_forever()
