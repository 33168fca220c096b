"""Changes one block of a YAML document, and keeps the comments and layout of all that does not change."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

import yaml

from eco_eval.errors import BadInput
from eco_eval.files.yaml_file import YamlFile, dump_yaml
from eco_eval.store.digest import digest

Place = tuple[int, int]
"""A line and a column."""
Edit = tuple[Place, Place, str]


def with_block(source: YamlFile, text: str, key: str, block: dict[str, Any]) -> str:
    """`text`, which `source` was read from, with `block` under `key`. It reads back as exactly that, or is refused."""
    wanted, root = source.data | {key: block}, source.node([])
    assert isinstance(root, yaml.MappingNode)
    if root.flow_style:
        return dump_yaml(wanted)
    text = text.removesuffix("\n") + "\n"
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    with suppress(BadInput):
        for first, last, new in sorted(_edits(root, source.data, wanted), reverse=True):
            text = text[: starts[first[0]] + first[1]] + new + text[starts[last[0]] + last[1] :]
        if digest(YamlFile(source.name, text).data) == digest(wanted):
            return text
    raise BadInput(source.fault([key], "cannot be saved exactly: it may use anchors, or be nested too deeply."))


def _edits(node: yaml.MappingNode, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Edit]:
    indent = " " * node.value[0][0].start_mark.column
    for key, value in node.value:
        name, start = key.value, (key.start_mark.line, key.start_mark.column)
        if name not in new:
            yield (start[0], 0), _line_after(value), ""
        elif digest(old[name]) == digest(new[name]):
            continue
        elif isinstance(value, yaml.MappingNode) and not value.flow_style and isinstance(new[name], dict) and new[name]:
            yield from _edits(value, old[name], new[name])
        else:
            end = _end(value)
            yield start, end, _indented({name: new[name]}, indent).strip() + "\n" * (end[1] == 0)
    if added := {name: value for name, value in new.items() if name not in old}:
        after = _line_after(node)
        yield after, after, _indented(added, indent)


def _indented(value: dict[str, Any], indent: str) -> str:
    return "".join(f"{indent}{line}\n" for line in dump_yaml(value).removesuffix("\n").split("\n"))


def _end(node: Any) -> Place:
    """Of its last value: a block's own end mark lies beyond the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return node.end_mark.line, node.end_mark.column


def _line_after(node: yaml.Node) -> Place:
    line, column = _end(node)
    return line + (column > 0), 0
