"""A Sparkplug B host application that stores battery readings in SQLite.

Usage: historian.py serve | summary
BUG puts one mistake in: skips_history, doubles or any_death.
"""

import importlib
import json
import os
import sqlite3
import sys
import time
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

BUG = os.environ.get("BUG")
FOLDER = os.environ["MQRIG_TMP"]
STATE = "spBv1.0/STATE/historian"
db = sqlite3.connect(os.path.join(FOLDER, "history.db"), isolation_level=None)


@dataclass
class Life:
    number: int
    names: dict[int, str]
    seq: int


lives: dict[str, Life] = {}


def bd_seq(payload: Any) -> int:
    return next(int(metric.long_value) for metric in payload.metrics if metric.name == "bdSeq")


def birth(node: str, payload: Any) -> None:
    names = {metric.alias: metric.name for metric in payload.metrics if metric.HasField("alias")}
    lives[node] = Life(bd_seq(payload), names, payload.seq)
    db.execute("REPLACE INTO node VALUES (?, TRUE)", [node])


def death(node: str, payload: Any) -> None:
    # The death of an earlier life can arrive after the birth of this one.
    if node in lives and (lives[node].number == bd_seq(payload) or BUG == "any_death"):
        db.execute("REPLACE INTO node VALUES (?, FALSE)", [node])


def data(node: str, payload: Any) -> None:
    life = lives.get(node)
    if life and life.seq == payload.seq and BUG != "doubles":
        return
    if not life or (payload.seq - life.seq) % 256 > 1:
        db.execute("INSERT INTO gap VALUES (?, ?)", [node, payload.seq])
    if not life:
        return
    life.seq = payload.seq
    for metric in payload.metrics:
        if life.names.get(metric.alias) == "Battery" and not (metric.is_historical and BUG == "skips_history"):
            db.execute("INSERT INTO reading VALUES (?, ?, ?)", [node, metric.timestamp, metric.int_value])


def serve() -> None:
    sys.path.append(FOLDER)
    sparkplug = importlib.import_module("sparkplug_pb2")
    db.executescript("""
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = OFF;
        CREATE TABLE IF NOT EXISTS node (name TEXT PRIMARY KEY, online BOOLEAN);
        CREATE TABLE IF NOT EXISTS reading (node TEXT, at INTEGER, millivolts INTEGER);
        CREATE TABLE IF NOT EXISTS gap (node TEXT, seq INTEGER);
    """)
    client = Client(CallbackAPIVersion.VERSION2, client_id="historian")
    started = int(time.time() * 1000)
    client.will_set(STATE, json.dumps({"online": False, "timestamp": started}), qos=1, retain=True)

    @client.connect_callback()
    def greet(*_: object) -> None:
        client.subscribe("spBv1.0/fleet/#", qos=1)
        client.publish(STATE, json.dumps({"online": True, "timestamp": started}), qos=1, retain=True)

    @client.message_callback()
    def store(_client: Client, _userdata: object, message: MQTTMessage) -> None:
        kind, node = message.topic.split("/")[2:4]
        if handle := {"NBIRTH": birth, "NDEATH": death, "NDATA": data}.get(kind):
            handle(node, sparkplug.Payload.FromString(message.payload))

    client.connect(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
    client.loop_forever()


def summary() -> None:
    queries = {
        "readings": "SELECT count(*) FROM reading",
        "millivolts": "SELECT sum(millivolts) FROM reading",
        "online": "SELECT count(*) FROM node WHERE online",
        "gaps": "SELECT count(*) FROM gap",
    }
    print(json.dumps({name: db.execute(query).fetchone()[0] for name, query in queries.items()}))


match sys.argv[1:]:
    case ["serve"]:
        serve()
    case ["summary"]:
        summary()
    case _:
        sys.exit(__doc__)
