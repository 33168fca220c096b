"""Changes values in a user's YAML file, and leaves every other character as it was typed.

Round-trip libraries write the whole file again. ruamel.yaml, for one, drops the comments inside a multi-line `{...}`.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

import yaml

from eco_eval.errors import BadInput
from eco_eval.files.yaml_file import Location, YamlFile, dump_yaml
from eco_eval.store.digest import digest


def with_value(text: str, location: Location, value: Any, name: str = "The file") -> str:
    """The YAML text with `value` at `location`. An edit that would not read back exactly is refused."""
    newline, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    source = YamlFile(name, text)
    wanted = _with(source.data, location, value)
    pieces, position = [], 0
    for start, end, new in sorted(_edits(text, source.node([]), source.data, wanted), key=lambda edit: edit[:2]):
        pieces += [text[position:start], new]
        position = max(position, end)
    edited = "".join([*pieces, text[position:]]) if pieces or wanted == source.data else dump_yaml(wanted)
    with suppress(BadInput):
        if digest(YamlFile(name, edited).data) == digest(wanted):
            return edited.replace("\n", newline)
    raise BadInput(source.fault(location, "cannot be saved exactly, perhaps because of an anchor. Edit it by hand."))


def _with(data: Any, location: Location, value: Any) -> Any:
    return data | {location[0]: _with(data.get(location[0], {}), location[1:], value)} if location else value


def _edits(text: str, node: Any, old: Any, new: Any) -> Iterator[tuple[int, int, str]]:
    """The spans to replace inside a collection. There are none when it has to be replaced whole."""
    if not (isinstance(node, yaml.CollectionNode) and type(old) is type(new)):
        return
    flow, indent, pairs = bool(node.flow_style), " " * node.start_mark.column, list(_pairs(node, old, new))
    after = node.start_mark.index
    first_kept = next((index for index, _, entry in pairs if entry is not None), None)
    # In `- a: 1` the first entry shares its line with a dash, which has to stay.
    after_dash = not flow and text[after - len(indent) : after].strip()
    if first_kept is None or (after_dash and (first_kept or isinstance(old, list))):
        return
    for index, before, entry in pairs:
        if index is None:
            written = _written(entry, flow, indent)
            yield after, after, f", {written}" if flow else f"{indent}{written}\n"
            continue
        key, value = node.value[index] if isinstance(old, dict) else (node.value[index],) * 2
        start, end = key.start_mark.index, _end(text, key, value)
        if isinstance(old, list) and not flow:
            start = text.rfind(f"\n{indent}-", 0, start) + 1 + len(indent)
        line_end = text.index("\n", end - 1) + 1
        if entry is None:
            comma = re.compile(" *, *|").match(text, end)
            yield (start, comma.end(), "") if flow and comma else (start - len(indent), line_end, "")
        elif digest(before) != digest(now := next(iter(entry.values() if isinstance(entry, dict) else entry))):
            whole = start, end - (text[end - 1] == "\n"), _written(entry, flow, indent)
            yield from list(_edits(text, value, before, now)) or [whole]
        if entry is not None or not flow:
            after = end if flow else line_end


def _pairs(node: Any, old: Any, new: Any) -> Iterator[tuple[int | None, Any, Any]]:
    """Each entry's index in the file (None if it is new), its old value, and its new form (None if it is removed)."""
    if isinstance(old, dict):
        typed = {key.value: index for index, (key, _) in enumerate(node.value) if key.value in old}
        yield from ((index, old[key], {key: new[key]} if key in new else None) for key, index in typed.items())
        yield from ((None, None, {key: new[key]}) for key in new if key not in typed and old.get(key, ...) != new[key])
        return
    old_names, new_names = (
        [digest(item.get("name", item) if isinstance(item, dict) else item) for item in side] for side in (old, new)
    )
    for _, old_from, old_to, new_from, new_to in SequenceMatcher(None, old_names, new_names).get_opcodes():
        if old_to - old_from == new_to - new_from:
            yield from ((index, old[index], [new[index - old_from + new_from]]) for index in range(old_from, old_to))
        else:
            yield from ((index, None, None) for index in range(old_from, old_to))
            yield from ((None, None, [item]) for item in new[new_from:new_to])


def _written(entry: Any, flow: bool, indent: str) -> str:
    text = dump_yaml(entry, flow=flow).removesuffix("\n")
    return text[1:-1] if flow else text.replace("\n", f"\n{indent}")


def _end(text: str, key: Any, node: Any) -> int:
    """Where a value ends. A block's own end mark lies beyond the comments after it, and an alias's at its anchor."""
    while node.start_mark.index >= key.start_mark.index:
        if not isinstance(node, yaml.CollectionNode) or node.flow_style:
            return node.end_mark.index
        key, node = node.value[-1] if isinstance(node, yaml.MappingNode) else (node, node.value[-1])
    return next(re.compile(r"\*[\w-]+").finditer(text, key.start_mark.index)).end()
