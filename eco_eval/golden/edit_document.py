"""Edits of JSON Lines, JSON and YAML that leave the rest of the file as it was typed."""

import json
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import msgspec

from eco_eval.files.documents import list_key
from eco_eval.files.text import decode
from eco_eval.files.yaml_edit import with_value
from eco_eval.files.yaml_file import YamlFile
from eco_eval.golden.case import Case, GoldenSet
from eco_eval.golden.cells import same

Planned = Sequence[Case | None]
"""What becomes of each old case (None: it is removed), followed by the new cases."""


def as_row(case: Case) -> dict[str, Any]:
    """The case without its empty sections."""
    row = msgspec.structs.asdict(case) | {"conversation": msgspec.to_builtins(case.conversation)}
    required = ("name",) if case.conversation else ("name", "inputs")
    return {key: value for key, value in row.items() if value or key in required}


def as_json_lines(cases: Iterable[Case]) -> bytes:
    return "".join(map(_json_line, cases)).encode()


def edit_json_lines(content: bytes, old: GoldenSet, planned: Planned) -> bytes:
    lines = [line + "\n" for line in decode(content, old.source).removesuffix("\n").split("\n") if old.cases]
    newline = "\r\n" if b"\r\n" in content else "\n"
    for line, before, after in zip(old.lines, old.cases, planned, strict=False):
        if not same(before, after):
            lines[line - 1] = _json_line(after, newline) if after else ""
    return "".join([*lines, *(_json_line(case, newline) for case in planned[len(old.cases) :] if case)]).encode()


def edit_json(content: bytes, old: GoldenSet, planned: Planned) -> bytes:
    document, rows = json.loads(content), [as_row(case) for case in planned if case]
    document = document | {list_key(document, old.source): rows} if isinstance(document, dict) else rows
    return (json.dumps(document, ensure_ascii=False, indent=2) + "\n").encode()


def edit_yaml(content: bytes, old: GoldenSet, planned: Planned) -> bytes:
    text = decode(content, old.source)
    document = YamlFile(old.source, text).data
    location = [list_key(document, old.source)] if isinstance(document, dict) else []
    typed = document[location[0]] if location else document
    rows = [
        row if same(before, after) else as_row(after)
        for row, before, after in zip_longest(typed, old.cases, planned)
        if after
    ]
    return with_value(text, location, rows, old.source).encode()


def _json_line(case: Case, newline: str = "\n") -> str:
    return json.dumps(as_row(case), ensure_ascii=False) + newline
