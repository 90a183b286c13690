"""DiaMH's cloud as an ordinary paho-mqtt service. It is a case study, and no medical device."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

THRESHOLD = 160
WINDOW = 20


@dataclass
class Patient:
    state: str = "normal"
    window: list[bool] = field(default_factory=list)
    to_discard: int = 0
    doses: int = 0

    def take(self, mgdl: int) -> Iterator[tuple[str, dict[str, object]]]:
        """Yields the commands that this reading calls for."""
        if self.to_discard:
            self.to_discard -= 1
            return
        self.window.append(mgdl > THRESHOLD)
        critical = sum(self.window)
        if len(self.window) < WINDOW and not (self.state == "normal" and critical == 4):
            return
        before, self.window = self.state, []
        self.state = "normal" if critical < 4 else "more_insulin" if critical <= 15 else "problematic"
        if self.state == "problematic":
            yield "alarm", {"on": True, "state": self.state}
        if self.state != "normal":
            self.doses += 1
            self.to_discard = 5
            yield "dose", {"id": self.doses, "units": 1}
        if self.state != before and (self.state == "normal" or before == "problematic"):
            yield "alarm", {"on": False, "state": self.state}


patients: defaultdict[str, Patient] = defaultdict(Patient)
client = Client(CallbackAPIVersion.VERSION2)


@client.connect_callback()
def subscribe(*_: object) -> None:
    client.subscribe("diamh/+/glucose")


@client.message_callback()
def decide(_client: Client, _userdata: object, reading: MQTTMessage) -> None:
    patient = reading.topic.split("/")[1]
    for kind, command in patients[patient].take(json.loads(reading.payload)["mgdl"]):
        print(patient, kind, command)
        client.publish(f"diamh/{patient}/{kind}", json.dumps(command))


client.connect(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
client.loop_forever()
