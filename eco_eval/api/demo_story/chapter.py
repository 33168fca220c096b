"""One step of the demo's story."""

from typing import Literal

import msgspec

Signal = Literal["green", "yellow", "red"]


class Chapter(msgspec.Struct, kw_only=True):
    """The title, premise and commands are written in advance. All the rest comes from the result."""

    title: str
    premise: str
    """What was done to the system."""
    commands: list[str]
    """The `eco-eval` commands that do what the chapter did."""
    outcome: str
    signal: Signal
    details: list[str]
    result: object
    """What the last command gives with `--json`."""
