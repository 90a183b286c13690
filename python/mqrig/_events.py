"""The events that a broker has told of, and waiting for more."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mqrig._binary import MqrigError
from mqrig._text import printable

Event = dict[str, Any]

MOST_EVENTS = 500_000
MOST_BYTES = 256 << 20
_EVENTS_SHOWN = 30


class WaitTimeout(AssertionError):
    """What a test waited for did not happen in time. The text says what did."""


@dataclass(frozen=True)
class Message:
    """A message that has reached the broker, `seconds` after the broker started."""

    topic: str
    payload: bytes
    sender: str
    qos: int
    retain: bool
    properties: dict[str, Any]
    seconds: float

    @property
    def text(self) -> str:
        return self.payload.decode()

    def json(self) -> Any:
        return json.loads(self.payload)


def message_in(event: Event) -> Message | None:
    """The message, if this event is that a client's has reached the broker. The test's own do not count."""
    if event["event"] != "routed" or "outside" not in event:
        return None
    payload = event["text"].encode() if "text" in event else bytes.fromhex(event["hex"])
    properties, seconds = event.get("properties", {}), event["us"] / 1e6
    return Message(event["topic"], payload, event["client"], event["qos"], event["retain"], properties, seconds)


def topic_matcher(topic_filter: str) -> Callable[[str], bool]:
    """Matches topics as a subscription does."""
    levels = topic_filter.split("/")
    is_misplaced = any(len(level) > 1 and ("+" in level or "#" in level) for level in levels) or "#" in levels[:-1]
    if is_misplaced or not topic_filter:
        raise ValueError(f"`{topic_filter}` is not a topic filter: `+` and `#` are whole levels, and `#` is the last")

    def matches(topic: str) -> bool:
        if topic.startswith("$") and levels[0] in ("+", "#"):
            return False
        found = topic.split("/")
        wanted = levels
        if levels[-1] == "#":
            wanted, found = levels[:-1], found[: len(levels) - 1]
        return len(wanted) == len(found) and all(level in ("+", own) for level, own in zip(wanted, found, strict=True))

    return matches


class EventLog:
    """One thread adds the events, and any may read them."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._events: list[Event] = []
        self._bytes = 0
        self._is_full = False
        self._has_ended = False
        # The positions of the events that waits have returned.
        self._taken: set[int] = set()
        # Waits pass over events from before this many microseconds.
        self.horizon = 0

    def add(self, event: Event, size: int) -> None:
        with self._changed:
            self._bytes += size
            self._is_full |= len(self._events) >= MOST_EVENTS or self._bytes > MOST_BYTES
            if not self._is_full:
                self._events.append(event)
            self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def since(self, position: int = 0) -> list[Event]:
        with self._changed:
            if self._is_full:
                raise MqrigError(f"a test can look at no more than {MOST_EVENTS} events, or {MOST_BYTES >> 20} MB")
            return self._events[position:]

    def take(self, wanted: Callable[[Event], object], what: str, timeout: float) -> Event:
        """Waits for the first wanted event that is past the horizon, and that no other wait has taken."""
        __tracebackhide__ = True
        deadline, position, horizon = time.monotonic() + timeout, 0, self.horizon
        while True:
            # Read first, so that all that came in time is still looked at.
            is_over = self._has_ended or time.monotonic() >= deadline
            for event in self.since(position):
                if event["us"] >= horizon and position not in self._taken and wanted(event) and self._claim(position):
                    return event
                position += 1
            if is_over:
                when = "before the broker ended" if self._has_ended else f"within {timeout:g}s"
                raise WaitTimeout(f"no {printable(what)} {when}. {self.describe(horizon)}")
            with self._changed:
                if position == len(self._events) and not self._has_ended:
                    self._changed.wait(min(deadline - time.monotonic(), 1))

    def _claim(self, position: int) -> bool:
        """False if another thread's wait has just taken that event."""
        with self._changed:
            is_free = position not in self._taken
            self._taken.add(position)
            return is_free

    def describe(self, horizon: int = 0) -> str:
        """The last events, with the reason why a wait would pass over each."""
        with self._changed:
            start = max(len(self._events) - _EVENTS_SHOWN, 0)
            last = self._events[start:]
        if not last:
            return "The broker saw nothing: no client tried to connect."
        lines = [f"The broker saw {start} events, and then:" if start else "The broker saw:"]
        for position, event in enumerate(last, start):
            note = "  (before the last fault)" if event["us"] < horizon else ""
            lines.append(f"  {_line(event)}{'  (already waited for)' if position in self._taken else note}")
        return "\n".join(lines)


def _line(event: Event) -> str:
    words = [event.get("client"), event["event"]]
    words += [event.get(key) for key in ("packet", "topic", "filter", "text", "hex", "reason")]
    if "fault" in event:
        words.append(f"`{event['fault']}`")
    if "begins" in event:
        words.append("begins" if event["begins"] else "is over")
    text = " ".join(word if len(word) <= 200 else word[:199] + "…" for word in words if word)
    return f"{event['us'] / 1e6:.3f}s  {printable(text)}"
