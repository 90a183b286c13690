"""What the device `twin` does, in paho: it answers each request, and has the same connection settings."""

import os

from paho.mqtt import client as mqtt


def on_connect(client, userdata, flags, reason, properties):
    if not reason.is_failure and not flags.session_present:
        client.subscribe("ask", 1)


def on_message(client, userdata, message):
    # A device acknowledges before it reacts. Left to itself, paho does so afterwards.
    client.ack(message.mid, message.qos)
    client.publish("answer", message.payload, qos=1)


client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id="twin", clean_session=False, manual_ack=True)
client.will_set("gone", "twin")
client.reconnect_delay_set(1, 60)
client.on_connect = on_connect
client.on_message = on_message
client.connect_async(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]), keepalive=23)
client.loop_forever(retry_first_connection=True)
