"""Reads YAML with the line of each key, so that a fault can say where it is, and edits it in place."""

import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

import yaml

from eco_eval.errors import BadInput
from eco_eval.messages import Message, fault_at
from eco_eval.store.digest import digest

MAX_DEPTH = 64
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten it."
MAX_REPEATED_NODES = 100_000
Location = Sequence[str | int]

_TAG = "tag:yaml.org,2002:"
_YAML_1_2 = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "null": r"~|null|Null|NULL|",
    "merge": r"<<",
}
_CAUSES = {
    r"^ *\t": "Indent with spaces, not tabs.",
    "\u00a0": "Replace the no-break space here with an ordinary one.",
    "^---": "A file holds one document. Remove the ---.",
    "^```": "Remove the Markdown fence (```).",
}


class _Loader(yaml.CSafeLoader):
    """Only what JSON would call a number or a boolean is one: `007`, `no`, `12:30` and dates stay as typed."""

    yaml_implicit_resolvers = {
        None: [(_TAG + kind, re.compile(f"(?:{pattern})$")) for kind, pattern in _YAML_1_2.items()]
    }


class _Dumper(yaml.SafeDumper):
    """Quotes text that this reader, or one of YAML 1.1, would take for something else."""

    yaml_implicit_resolvers = {**yaml.SafeDumper.yaml_implicit_resolvers, **_Loader.yaml_implicit_resolvers}

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        # Only double quotes keep every kind of line break as it is.
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


def dump_yaml(value: object, *, flow: bool = False) -> str:
    """YAML that `YamlFile` reads back as `value`. With `flow` it is on one line, in brackets."""
    width = 2**30 if flow else 120
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=flow, width=width)


def _likely_fix(text: str, line: int) -> str:
    # The parser may stop a line after the cause.
    near = "\n".join(text.split("\n")[max(line - 2, 0) : line])
    for cause, fix in _CAUSES.items():
        if re.search(cause, near, re.MULTILINE):
            return fix
    return "Check the indentation, and quote text that holds ': ' or starts with *, { or [."


class YamlFile:
    """The parsed `data` of a document, and the line of each key."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.repeated_keys: list[str] = []
        loader = _Loader(text)
        try:
            self._refuse_bombs(text)
            self._root = loader.get_single_node()
            self._check_keys(self._root)
            self.data: Any = loader.construct_document(self._root) if self._root else None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may meet its own limit first
                raise BadInput(f"{name}:{line}: {TOO_DEEP}") from error
            raise BadInput(f"{name}:{line}: not valid YAML: {error.problem}. {_likely_fix(text, line)}") from error
        except yaml.YAMLError as error:
            raise BadInput(f"{name}: not valid YAML: {error}") from error
        except (ValueError, LookupError, AttributeError) as error:
            raise BadInput(
                f"{name}: a value does not fit its type ({error}). Quote it, and remove any !!tag."
            ) from error

    def node(self, location: Location) -> yaml.Node | None:
        """The value at `location`, as it was typed."""
        nodes = [self._root, *(value for _, value in self._walk(location))]
        return nodes[-1] if len(nodes) > len(location) else None

    def line(self, location: Location) -> int:
        """The line of the key at `location`, or of its nearest parent that is in the file."""
        steps = self._walk(location)
        return steps[-1][0].start_mark.line + 1 if steps else 1

    def fault(self, location: Location, problem: str) -> Message:
        """`file:line: path: problem`."""
        path = ".".join(map(str, location))
        return fault_at(
            self.name, self.line(location), f"{path}: {problem}" if path else problem, key=path, without_key=problem
        )

    def _walk(self, location: Location) -> list[tuple[yaml.Node, yaml.Node]]:
        steps, node = [], self._root
        for step in location:
            if isinstance(node, yaml.MappingNode):
                pairs = [pair for pair in node.value if pair[0].value == str(step)]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                pairs = [(item, item) for item in node.value[step : step + 1]]
            else:
                break
            if not pairs:
                break
            steps.append(pairs[-1])
            node = pairs[-1][1]
        return steps

    def _refuse_bombs(self, text: str) -> None:
        """Measure the document from its events, before anything recurses into it or expands its aliases."""
        anchored: dict[str | None, tuple[int, int]] = {}
        open_nodes: list[tuple[str | None, int]] = []
        deepest = [0]
        nodes = repeated = 0
        for event in yaml.parse(text, _Loader):
            height = 0
            if isinstance(event, yaml.CollectionStartEvent):
                anchored[event.anchor] = (MAX_REPEATED_NODES + 1, 0)  # an alias inside its own anchor never ends
                open_nodes.append((event.anchor, nodes))
                deepest.append(0)
            elif isinstance(event, yaml.CollectionEndEvent):
                (anchor, start), height = open_nodes.pop(), deepest.pop() + 1
                anchored[anchor] = (nodes - start, height)
            elif isinstance(event, yaml.AliasEvent):
                size, height = anchored.get(event.anchor, (1, 0))
                nodes, repeated = nodes + size, repeated + size
            elif isinstance(event, yaml.ScalarEvent):
                anchored[event.anchor] = (size := 1 + len(event.value) // 1000, 0)
                nodes += size
            deepest[-1] = max(deepest[-1], height)
            where = f"{self.name}:{event.start_mark.line + 1 if event.start_mark else 1}"
            if len(open_nodes) + height > MAX_DEPTH:
                raise BadInput(f"{where}: {TOO_DEEP}")
            if repeated > MAX_REPEATED_NODES:
                raise BadInput(f"{where}: aliases repeat more than {MAX_REPEATED_NODES:,} values. Write them out.")

    def _check_keys(self, node: yaml.Node | None) -> None:
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                self._check_keys(item)
        elif isinstance(node, yaml.MappingNode):
            first_lines: dict[str, int] = {}
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
                    key.tag = _TAG + "str"
                    line = key.start_mark.line + 1
                    if key.value in first_lines:
                        self.repeated_keys.append(
                            f"{self.name}:{line}: {key.value} is repeated (first on line {first_lines[key.value]}). "
                            "Keep one."
                        )
                    first_lines.setdefault(key.value, line)
                self._check_keys(value)


def with_value(text: str, location: Location, value: Any, name: str = "The file") -> str:
    """The text with `value` at `location`, and the rest as it was typed. It reads back exactly, or is refused."""
    import yaml_edit

    newline, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    source = YamlFile(name, text)
    wanted = _with(source.data, location, value)
    with suppress(BadInput, ValueError, LookupError, TypeError):
        typed = yaml_edit.YamlFile.parse(text)
        edited = str(typed) if _edit(next(iter(typed.documents())), source.data, wanted) else dump_yaml(wanted)
        if digest((found := YamlFile(name, edited)).data) == digest(wanted) and not found.repeated_keys:
            return edited.replace("\n", newline)
    raise BadInput(source.fault(location, "cannot be saved exactly, perhaps because of an anchor. Edit it by hand."))


def _with(data: Any, location: Location, value: Any) -> Any:
    return data | {location[0]: _with(data.get(location[0], {}), location[1:], value)} if location else value


def _edit(node: Any, old: Any, new: Any) -> bool:
    """Change only the entries that differ. False if the node has to be replaced whole."""
    if digest(old) == digest(new):
        return True
    if node is None or not (old and new and type(old) is type(new)):
        return False
    if isinstance(old, dict) and (mapping := node.as_mapping()) is not None:
        for key in [*new, *old.keys() - new.keys()]:
            # Every key is text to our reader, but not to the editor.
            typed = int(key) if key in old and key.isdecimal() and key not in mapping else key
            if key not in new:
                del mapping[typed]
            elif key not in old or not _edit(mapping.get(typed), old[key], new[key]):
                mapping[typed] = new[key]
        return True
    if isinstance(old, list) and (items := node.as_sequence()) is not None:
        _edit_items(items, old, new)
        return True
    return False


def _edit_items(items: Any, old: list[Any], new: list[Any]) -> None:
    """Items are paired by name, so that each comment stays with its item."""
    before, after = (
        [digest(item.get("name", item) if isinstance(item, dict) else item) for item in side] for side in (old, new)
    )
    for _, old_from, old_to, new_from, new_to in reversed(SequenceMatcher(None, before, after).get_opcodes()):
        if old_to - old_from == new_to - new_from:
            for index, item in enumerate(new[new_from:new_to], old_from):
                if not _edit(items[index], old[index], item):
                    items[index] = item
        else:
            for index, item in enumerate(new[new_from:new_to], old_to):
                items.insert(index, item)
            for _ in range(old_from, old_to):
                del items[old_from]
