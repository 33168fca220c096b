"""Spells out a JSON record, such as a tool's result, so that it can be read like prose."""

import json
import re

# Patterns and not a parser, so that a record is read when it is cut short, wrapped in prose or printed by Python.
_RECORD = re.compile(r"""\{\s*["'][^"'\n]{1,80}["']\s*:""")
_STRING = r"""(?<!\\)"(?:[^"\\\n]|\\.)*"|(?<![\w\\])'(?:[^'\\\n]|\\.)*'"""
_PART = re.compile(rf"(?P<string>{_STRING})(?P<key>\s*:)?|[{{}}\[\],]|\s+|\w+")
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/nrt]')
_WORD_JOINT = re.compile(r"_|(?<=[a-z])(?=[A-Z][a-z]{2})")
LITERALS = {"true": "yes", "false": "no", "null": "unknown", "none": "unknown"}
LONGEST_VALUE = 80
"""A longer value is prose, and stands apart from the fields beside it."""


def is_record(context: str) -> bool:
    return bool(_RECORD.search(context))


def spell_out(context: str) -> str:
    """Each field becomes a line, such as "free wifi: no". The fields of an object in a list stay together."""
    if not (record := _RECORD.search(context)):
        return context
    lists = context.count("[", 0, record.start()) - context.count("]", 0, record.start())

    def spell(part: re.Match[str]) -> str:
        nonlocal lists
        lists += (part[0] == "[") - (part[0] == "]")
        if not part["string"]:
            marks = {"{": "", "[": "", "]": "", "}": "\n", ",": ", " if lists > 0 else "\n"}
            return (marks | LITERALS).get(part[0].lower(), part[0].strip() or " ")
        text = _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), part["string"][1:-1])
        text = text.encode(errors="replace").decode()  # a record that was cut short may end in half an emoji
        if part["key"]:
            return f"{_WORD_JOINT.sub(' ', text).lower()}: "
        return f"\n{text}\n" if len(text) > LONGEST_VALUE else text

    spelt = re.sub(r"(?m)^[ ,]+| +(?= )", "", _PART.sub(spell, context[record.start() :]))
    return f"{context[: record.start()]}\n{spelt}"
