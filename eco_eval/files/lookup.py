"""Finds a value inside JSON data by its dotted path, and spells it as text."""

from typing import Any, Final

import msgspec

MISSING: Final[Any] = msgspec.UNSET
"""What `lookup` gives for a field that is not there. None is a value."""


def lookup(data: Any, path: str) -> Any:
    """The value at a dotted path such as `choices.0.text`, or `MISSING`. `*` is the whole of `data`."""
    if isinstance(data, dict) and path in data:
        return data[path]
    if path == "*":
        return data
    for step in path.split("."):
        if isinstance(data, dict):
            data = data.get(step, MISSING)
        elif isinstance(data, list) and step.removeprefix("-").isdecimal() and -len(data) <= int(step) < len(data):
            data = data[int(step)]
        else:
            return MISSING
    return data


def as_text(value: Any) -> str:
    """Text as it is, nothing as "", and anything else as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None or value is MISSING else msgspec.json.encode(value).decode()
