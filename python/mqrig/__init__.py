"""Runs mqrig's scenarios and its broker from Python. Under pytest, the `mqrig` fixture is a `Rig`."""

from mqrig._binary import MqrigError, MqrigWarning, find_binary
from mqrig._broker import Broker, Fault
from mqrig._events import Message, WaitTimeout
from mqrig._results import Judgement, Result
from mqrig._rig import Rig

__all__ = [
    "Broker",
    "Fault",
    "Judgement",
    "Message",
    "MqrigError",
    "MqrigWarning",
    "Result",
    "Rig",
    "WaitTimeout",
    "find_binary",
]
