"""Users' text and mqrig's diagnostics, made safe to show on a terminal."""

import re
from collections.abc import Mapping
from typing import Any

_ACTS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spells out the characters that would move a terminal's cursor or reorder its line."""
    return _ACTS.sub(lambda found: ascii(found[0])[1:-1], text)


def diagnostic(fields: Mapping[str, Any]) -> str:
    """An error or a warning from mqrig's JSON, on one line."""
    location = f"{fields['location']}: " if fields.get("location") else ""
    advice = f" ({fields['help']})" if fields.get("help") else ""
    return printable(f"{location}{fields['message']}{advice}")
