"""Keeps flat device shadows in SQLite, and serves them over MQTT and HTTP.

Usage: shadows.py create | serve | show THING
BUG puts one mistake in: wrong_token, milliseconds, impatient or no_commit.
"""

import json
import os
import sqlite3
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

Document = dict[str, Any]
BUG = os.environ.get("BUG")
db = sqlite3.connect(os.path.join(os.environ["MQRIG_TMP"], "shadows.db"), check_same_thread=False)
db.execute("PRAGMA synchronous = OFF")
lock = threading.Lock()
client = Client(CallbackAPIVersion.VERSION2, client_id="shadows")
last_heard: dict[str, float] = {}


def now() -> int:
    return int(time.time() * (1000 if BUG == "milliseconds" else 1))


def load(thing: str) -> tuple[Document, Document, int]:
    row = db.execute("SELECT state, metadata, version FROM shadow WHERE thing = ?", [thing]).fetchone()
    state, metadata, version = row or ("{}", "{}", 0)
    return json.loads(state), json.loads(metadata), version


def delta(state: Document) -> Document:
    return {
        key: value for key, value in state.get("desired", {}).items() if state.get("reported", {}).get(key) != value
    }


def refusal(code: int, message: str) -> Document:
    return {"code": code, "message": message, "timestamp": now()}


def get(thing: str) -> Document:
    state, metadata, version = load(thing)
    if not version:
        return refusal(404, f"No shadow exists with name: '{thing}'")
    state |= {"delta": delta(state)} if delta(state) else {}
    return {"state": state, "metadata": metadata, "version": version, "timestamp": now()}


def update(thing: str, request: Document) -> Document:
    state, metadata, version = load(thing)
    changes = request.get("state")
    if not isinstance(changes, dict):
        return refusal(400, "Missing required node: state")
    if not all(side in ("desired", "reported") and isinstance(fields, dict) for side, fields in changes.items()):
        return refusal(400, "State contains an invalid node")
    if request.get("version", version) != version:
        return refusal(409, "Version conflict")
    stamps = {side: {key: {"timestamp": now()} for key in fields} for side, fields in changes.items()}
    for side, fields in changes.items():
        state[side] = {key: value for key, value in (state.get(side, {}) | fields).items() if value is not None}
        metadata[side] = {key: (metadata.get(side, {}) | stamps[side])[key] for key in state[side]}
    db.execute("REPLACE INTO shadow VALUES (?, ?, ?, ?)", [thing, json.dumps(state), json.dumps(metadata), version + 1])
    if BUG != "no_commit":  # this process would still see its own writes
        db.commit()
    footer = {"version": version + 1, "timestamp": now()}
    if "desired" in changes and (wishes := delta(state)):
        notice = {"state": wishes, "metadata": {key: metadata["desired"][key] for key in wishes}}
        client.publish(f"$aws/things/{thing}/shadow/update/delta", json.dumps(notice | footer), qos=1)
    return {"state": changes, "metadata": stamps} | footer


def parse(body: bytes) -> Document:
    try:
        return dict(json.loads(body))
    except (ValueError, TypeError):
        return {}


@client.connect_callback()
def subscribe(*_: object) -> None:
    client.subscribe([("$aws/things/+/shadow/update", 1), ("$aws/things/+/shadow/get", 1)])


@client.message_callback()
def answer(_client: Client, _userdata: object, message: MQTTMessage) -> None:
    _, _, thing, _, verb = message.topic.split("/")
    request = parse(message.payload)
    with lock:
        if verb == "update":
            last_heard[thing] = time.monotonic()
        reply = update(thing, request) if verb == "update" else get(thing)
    if "clientToken" in request:
        reply["clientToken"] = thing if BUG == "wrong_token" else request["clientToken"]
    client.publish(f"{message.topic}/{'rejected' if 'code' in reply else 'accepted'}", json.dumps(reply), qos=1)


class Api(BaseHTTPRequestHandler):
    def route(self) -> Document:
        match self.command, self.path.split("/")[1:]:
            case "GET", ["health"]:
                return {}
            case "GET", ["things", thing, "connectivity"]:
                return {"thingName": thing, "connected": thing in last_heard}
            case "GET", ["things", thing, "shadow"]:
                return get(thing)
            case "POST", ["things", thing, "shadow"]:
                return update(thing, parse(self.rfile.read(int(self.headers.get("Content-Length", 0)))))
        return refusal(404, "Not found")

    def do_GET(self) -> None:
        with lock:
            reply = self.route()
        self.send_response(reply.get("code", 200))
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve() -> None:
    silence = float(os.environ["SILENCE_SECONDS"]) / (2 if BUG == "impatient" else 1)
    api = ThreadingHTTPServer(("127.0.0.1", int(os.environ["HTTP_PORT"])), Api)
    threading.Thread(target=api.serve_forever, daemon=True).start()
    client.connect(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
    client.loop_start()
    while True:
        time.sleep(min(1, silence / 40))
        with lock:
            for thing in [thing for thing, heard in last_heard.items() if time.monotonic() - heard > silence]:
                del last_heard[thing]
                event = {"clientId": thing, "timestamp": int(time.time() * 1000), "eventType": "disconnected"}
                client.publish(f"$aws/events/presence/disconnected/{thing}", json.dumps(event), qos=1)


match sys.argv[1:]:
    case ["create"]:
        db.execute("CREATE TABLE shadow (thing TEXT PRIMARY KEY, state TEXT, metadata TEXT, version INTEGER)")
    case ["serve"]:
        serve()
    case ["show", name]:
        print(json.dumps(load(name)[0]))
    case _:
        sys.exit(__doc__)
