"""The system of rooms.yaml in SimPy, monitor included. Prints how many messages were sent and answered.

It is written to be fast: payloads stay dictionaries, and routing is one dictionary lookup.
"""

import sys
from collections import defaultdict
from collections.abc import Generator

import simpy

Process = Generator[simpy.Event, tuple[str, dict[str, int]], None]


class Rooms:
    def __init__(self, count: int) -> None:
        self.env = simpy.Environment()
        self.controller_inbox = simpy.Store(self.env)
        self.fan_inboxes = {f"room/{room}/fan": simpy.Store(self.env) for room in range(count)}
        self.running = [False] * count
        self.owed: defaultdict[str, list[float]] = defaultdict(list)
        self.sent = self.answered = self.late = 0
        self.env.process(self.controller())
        for room in range(count):
            self.env.process(self.thermometer(room))
            self.env.process(self.fan(room))

    def publish(self, topic: str, payload: dict[str, int]) -> None:
        self.sent += 1
        _, room, kind = topic.split("/")
        if kind == "temp" and payload["celsius"] > 30:
            self.owed[room].append(self.env.now)
            self.env.timeout(1, room).callbacks.append(self.deadline)
        (self.controller_inbox if kind == "temp" else self.fan_inboxes[topic]).put((topic, payload))

    def deadline(self, timeout: simpy.Event) -> None:
        self.late += any(since + 1 <= self.env.now for since in self.owed.get(str(timeout.value), ()))

    def thermometer(self, room: int) -> Process:
        for tick in range(1, sys.maxsize):
            yield self.env.timeout(10)
            self.publish(f"room/{room}/temp", {"celsius": 20 + 2 * tick})

    def controller(self) -> Process:
        while True:
            topic, payload = yield self.controller_inbox.get()
            if payload["celsius"] > 30:
                self.publish(f"room/{topic.split('/')[1]}/fan", {"run": True})

    def fan(self, room: int) -> Process:
        inbox = self.fan_inboxes[f"room/{room}/fan"]
        while True:
            topic, payload = yield inbox.get()
            self.answered += len(self.owed.pop(topic.split("/")[1], ()))
            self.running[room] = bool(payload["run"])


if __name__ == "__main__":
    rooms = Rooms(int(sys.argv[1]))
    rooms.env.run(until=int(sys.argv[2]) + 0.5)
    print(rooms.sent, rooms.answered, rooms.late)
