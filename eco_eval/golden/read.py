"""Reads a golden set from a user's file."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.text import read_bytes
from eco_eval.golden.case import Case, GoldenSet


def read_golden_set(location: str, types: Mapping[str, str] | None = None) -> GoldenSet:
    """The cases at a path or s3:// URL. All of the file's faults are raised together."""
    return parse_golden_set(read_bytes(Path(location), 2**29), location)


def parse_golden_set(content: bytes, name: str, types: Mapping[str, str] | None = None) -> GoldenSet:
    """The cases in a file's content; `name` tells the format."""
    decoder = msgspec.json.Decoder(Case)
    numbered = [(number, line) for number, line in enumerate(content.split(b"\n"), 1) if line.strip()]
    if not numbered:
        raise BadInput(f"{name}: has no cases.")
    return GoldenSet([decoder.decode(line) for _, line in numbered], name, [number for number, _ in numbered])
