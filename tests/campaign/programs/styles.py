"""paho programs in styles that could mislead an audit. The argument names one."""

import json
import os
import sys
import time
import uuid

from paho.mqtt import MQTTException, publish
from paho.mqtt import client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

HOST, PORT = os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"])


def start(on_connect=None, on_message=None, will=None, keepalive=60, properties=None, **options):
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, **options)
    client.on_connect = on_connect and (lambda *_: on_connect(client))
    client.on_message = on_message and (lambda _, __, message: on_message(message))
    if will:
        client.will_set("status", will, retain=True)
    client.connect_async(HOST, PORT, keepalive, properties=properties)
    client.loop_start()
    return client


def every(seconds, work):
    while True:
        time.sleep(seconds)
        try:
            work()
        except (OSError, MQTTException) as error:
            print(error)


def send_alone():
    publish.single("reading", hostname=HOST, port=PORT)


def subscribe(client):
    client.subscribe("commands/#")


match sys.argv[1]:
    case "dead-thread":
        client = start(subscribe, lambda message: json.loads(message.payload))
        every(10, lambda: client.publish("reading"))
    case "one-of-two-stays-away":
        start(subscribe)
        start(reconnect_on_failure=False)
    case "three-steady":
        for _ in range(3):
            start().reconnect_delay_set(1, 1)
    case "deaf-beside-short-connections":
        start(subscribe, keepalive=0)
        every(30, send_alone)
    case "sleeper":
        send_alone()
        every(200, send_alone)
    case "status-not-retained":
        start(lambda client: client.publish("status", "on"), will="off")
    case "status-stays-off":
        words = iter(["on", "off"])
        start(lambda client: client.publish("status", next(words), retain=True), will="off")
    case "reply-topics":
        start(lambda client: client.subscribe(f"reply/{uuid.uuid4()}"))
    case "small-packets":
        limit = Properties(PacketTypes.CONNECT)
        limit.MaximumPacketSize = 4096
        start(subscribe, properties=limit, protocol=mqtt.MQTTv5)
time.sleep(1e6)
