"""Spells out a JSON record, such as a tool's result, so that it can be read like prose."""

import json
import re
from collections.abc import Iterator

# Patterns and not a parser, so that a record is read when it is cut short, wrapped in prose or printed by Python.
_RECORD = re.compile(r"""\{\s*["'][^"'\n]{1,80}["']\s*:""")
_STRING = r"""(?<!\\)"(?:[^"\\\n]|\\.)*"|(?<![\w\\])'(?:[^'\\\n]|\\.)*'"""
_NO = r"""(?i:false\b|null\b|none\b|["']no["'])"""
_PART = re.compile(rf"(?P<string>{_STRING})(?P<key>\s*:\s*(?:(?P<no>{_NO})|(?P<yes>(?i:true)\b))?)?|[{{}}]|\s+")
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/nrt]')
_WORD_JOINT = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
LONGEST_VALUE = 80
"""A longer value is prose, and stands apart from the fields beside it."""


def is_record(context: str) -> bool:
    return bool(_RECORD.search(context))


def spell_out(context: str, no: str) -> str:
    """Each object becomes a line, and each field a clause: `{"freeWifi": false}` becomes "free wifi no"."""

    def spell(part: re.Match[str]) -> str:
        if not part["string"]:
            return {"{": "; ", "}": "\n"}.get(part[0], " ")
        text = _text(part)
        if part["key"]:
            return f"{text} {no if part['no'] else part['yes'] or ''}"
        return f"\n{text}\n" if len(text) > LONGEST_VALUE else text

    if not (record := _RECORD.search(context)):
        return context
    spelt = re.sub(r"(?m)^[ ,;\]]+| +(?= )", "", _PART.sub(spell, context[record.start() :]))
    return f"{context[: record.start()]}\n{spelt}"


def fields(context: str) -> Iterator[tuple[str, bool | None]]:
    """Each field's name in words, with True for true, False for false, null or "no", and None for any other value."""
    for part in _PART.finditer(context):
        if part["key"]:
            yield _text(part), bool(part["yes"]) if part["yes"] or part["no"] else None


def _text(part: re.Match[str]) -> str:
    text = _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), part["string"][1:-1])
    text = text.encode(errors="replace").decode()  # a record that was cut short may end in half an emoji
    return _WORD_JOINT.sub(" ", text).lower() if part["key"] else text
