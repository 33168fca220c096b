"""Edits of JSON Lines, JSON and YAML that leave the rest of the file as it was typed."""

import json
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import yaml

from eco_eval.files.documents import list_key, yaml_list
from eco_eval.files.text import decode
from eco_eval.files.yaml_file import YamlFile, dump_yaml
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
    lines = decode(content, old.source).removesuffix("\n").split("\n")
    spans = [(line - 1, line) for line in old.lines]
    return _splice(content, [line + "\n" for line in lines], spans, old, planned, _json_line)


def edit_json(content: bytes, old: GoldenSet, planned: Planned) -> bytes:
    document = _with_cases(json.loads(content), old, planned)
    return (json.dumps(document, ensure_ascii=False, indent=2) + "\n").encode()


def edit_yaml(content: bytes, old: GoldenSet, planned: Planned) -> bytes:
    text = decode(content, old.source)
    source = YamlFile(old.source, text)
    listed = yaml_list(source)[1]
    if listed.flow_style and not re.search(r"(^|\s)#", text):
        return dump_yaml(_with_cases(source.data, old, planned)).encode()
    nodes = listed.value
    # YAML ends a line at these characters, and no others.
    lines = re.findall(r"[^\r\n\x85\u2028\u2029]*(?:\r\n|[\r\n\x85\u2028\u2029])", text.removesuffix("\n") + "\n")
    starts = [_dash_line(lines, node) for node in nodes]
    end = nodes[-1].end_mark
    stop = end.line + bool(end.line < len(lines) and lines[end.line][: end.column].strip())
    spans = [(start, _before_comments(lines, start, following)) for start, following in pairwise([*starts, stop])]
    indent = lines[starts[0]].partition("-")[0]
    return _splice(content, lines, spans, old, planned, lambda case: textwrap.indent(dump_yaml([as_row(case)]), indent))


def _with_cases(document: object, old: GoldenSet, planned: Planned) -> object:
    rows = [as_row(case) for case in planned if case]
    return {**document, list_key(document, old.source): rows} if isinstance(document, dict) else rows


def _dash_line(lines: list[str], node: yaml.Node) -> int:
    above = range(node.start_mark.line, -1, -1)
    return next((index for index in above if lines[index].lstrip().startswith("-")), 0)


def _before_comments(lines: list[str], start: int, stop: int) -> int:
    """Comments at the depth of the dashes stand between cases, and outlive them."""
    depth = len(lines[start]) - len(lines[start].lstrip())
    while stop > start + 1 and re.match(rf" {{0,{depth}}}#|\s*$", lines[stop - 1]):
        stop -= 1
    return stop


def _json_line(case: Case) -> str:
    return json.dumps(as_row(case), ensure_ascii=False) + "\n"


def _splice(
    content: bytes,
    lines: list[str],
    spans: list[tuple[int, int]],
    old: GoldenSet,
    planned: Planned,
    render: Callable[[Case], str],
) -> bytes:
    """Replace only the lines of the cases that changed."""
    newline = "\r\n" if b"\r\n" in content else "\n"

    def rendered(case: Case | None) -> str:
        return render(case).replace("\n", newline) if case else ""

    parts, position = [], 0
    for (start, stop), before, after in zip(spans, old.cases, planned, strict=False):
        parts += lines[position:stop] if same(before, after) else [*lines[position:start], rendered(after)]
        position = stop
    return "".join([*parts, *map(rendered, planned[len(spans) :]), *lines[position:]]).encode()
