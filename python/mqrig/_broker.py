"""A broker for a test's own clients, whose faults the test adds and removes as it goes."""

import json
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from mqrig._binary import MqrigWarning
from mqrig._channel import Channel
from mqrig._events import Event, EventLog, Message, message_in, topic_matcher
from mqrig._text import printable


class Broker:
    """A running `mqrig broker`, which `Rig.broker` starts. It is closed at the end of a `with` block."""

    def __init__(self, flags: Sequence[str]) -> None:
        __tracebackhide__ = True
        self._log = EventLog()
        self._channel = Channel(flags, self._log)
        self.host: str = self._channel.greeting["host"]
        self.port: int = self._channel.greeting["port"]
        self._faults: list[dict[str, Any]] = []

    def fault(self, text: str) -> "Fault":
        """Adds a fault, which is in force when this returns. Later waits pass over all that came before it."""
        __tracebackhide__ = True
        added = self._channel.request("add_fault", fault=text)
        self._log.horizon = added["us"]
        return Fault(self, added["id"], text)

    def publish(self, topic: str, payload: object = b"", *, qos: int = 0, retain: bool = False) -> None:
        """Publishes bytes and text as they are, and anything else as JSON."""
        __tracebackhide__ = True
        if isinstance(payload, bytes | bytearray):
            body = {"hex": payload.hex()}
        else:
            body = {"text": payload if isinstance(payload, str) else json.dumps(payload, separators=(",", ":"))}
        self._channel.request("publish", topic=topic, qos=qos, retain=retain, **body)

    @property
    def events(self) -> list[Event]:
        """All that has happened so far, as the lines of a trace."""
        self._catch_up()
        return self._log.since()

    @property
    def messages(self) -> list[Message]:
        """The clients' messages that have reached the broker so far, past any faults on their way."""
        return [message for message in map(message_in, self.events) if message]

    def wait_for(
        self, topic: str | None = None, where: Callable[[Message], object] | None = None, *, timeout: float = 5
    ) -> Message:
        """The first of `messages` that fits the topic filter and `where`, and that no wait has returned yet."""
        __tracebackhide__ = True
        matches = None if topic is None else topic_matcher(topic)

        def wanted(event: Event) -> object:
            message = message_in(event)
            return message and (matches is None or matches(message.topic)) and (where is None or where(message))

        what = f"message{f' on `{topic}`' if topic else ''}{' that fits `where`' if where else ''} reached the broker"
        message = message_in(self._log.take(wanted, what, timeout))
        assert message
        return message

    def wait_for_event(self, kind: str, *, timeout: float = 5, **fields: object) -> Event:
        """As `wait_for`, for any of `events`: `wait_for_event("subscribed", client="bell")`."""
        __tracebackhide__ = True
        wanted = {"event": kind, **fields}
        what = " ".join([f"`{kind}` event", *(f"with {key}={value!r}" for key, value in fields.items()), "came"])
        return self._log.take(lambda event: wanted.items() <= event.items(), what, timeout)

    def close(self) -> None:
        """Ends the broker. What it saw can still be read."""
        __tracebackhide__ = True
        if not self._channel.is_open:
            return
        self._catch_up()
        self._channel.close()
        for fault in self._faults:
            if not fault["hits"]:
                warnings.warn(f"the fault `{printable(fault['fault'])}` never fired", MqrigWarning, stacklevel=2)

    def _catch_up(self) -> None:
        """Brings the faults' hits up to date, and so the log too, since the reply comes after every earlier event."""
        __tracebackhide__ = True
        if self._channel.is_open:
            self._faults = self._channel.request("list_faults")["faults"]

    def __enter__(self) -> "Broker":
        return self

    def __exit__(self, *_: object) -> None:
        __tracebackhide__ = True
        self.close()

    def __str__(self) -> str:
        """The last events, for a person to read."""
        return self._log.describe()

    def __repr__(self) -> str:
        return f"Broker(host={self.host!r}, port={self.port})"


class Fault:
    """A fault that `Broker.fault` has added. It is removed at the end of a `with` block."""

    def __init__(self, broker: Broker, fault_id: int, text: str) -> None:
        self._broker = broker
        self._id = fault_id
        self.text = text

    @property
    def hits(self) -> int:
        """How many messages, packets or connections it has affected."""
        self._broker._catch_up()
        return sum(fault["hits"] for fault in self._broker._faults if fault["id"] == self._id)

    def remove(self) -> None:
        """Ends the fault. A message that it has delayed still takes its time."""
        __tracebackhide__ = True
        if self._broker._channel.is_open:
            self._broker._channel.request("remove_fault", id=self._id)

    def __enter__(self) -> "Fault":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def __repr__(self) -> str:
        return f"Fault({self.text!r})"
