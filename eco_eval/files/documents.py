"""Rows in JSON Lines, JSON and YAML."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import msgspec
import yaml

from eco_eval.errors import BadInput, too_large
from eco_eval.files.json_value import check_value, parse_json
from eco_eval.files.location import decode
from eco_eval.files.yaml_file import TOO_DEEP, YamlFile
from eco_eval.messages import Message, problem_of

MAX_ROW_BYTES = 8 * 2**20
ROW_TOO_LARGE = f"the row is larger than the limit of {MAX_ROW_BYTES // 2**20} MiB. Shorten it."
LIST_KEYS = ("cases", "tests", "goldens", "samples", "rows", "records", "data")
Reject = Callable[[int, str | Message], None]
Numbered = Iterator[tuple[int, Any]]


def json_lines(
    stream: IO[bytes], name: str, limit: int, reject: Reject, parse: Callable[[bytes], Any] = parse_json
) -> Numbered:
    """One value a line, holding only that line in memory."""
    number = size = 0
    starts_line = True
    while line := stream.readline(MAX_ROW_BYTES + 1):
        if (size := size + len(line)) > limit:
            raise too_large(name, limit)
        if not starts_line:
            starts_line = line.endswith(b"\n")
            continue
        number += 1
        if len(line) > MAX_ROW_BYTES:
            starts_line = line.endswith(b"\n")
            reject(number, ROW_TOO_LARGE)
        # Files that were joined together have a byte-order mark on later lines too.
        elif line := line.removeprefix(codecs.BOM_UTF8).strip():
            try:
                yield number, parse(line)
            except ValueError as error:
                if number == 1 and line[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                    raise BadInput(f"{name}:1: {error}") from None
                reject(number, _not_json_lines(line) or problem_of(error))


def _not_json_lines(line: bytes) -> str | None:
    if line.startswith((b"#", b"//", b"```")):
        return "JSON has no comments or Markdown fences. Remove the line."
    if line in (b"[", b"{"):
        return "not valid JSON Lines. Put each object on one line, or rename a file that is one list to .json."
    return "lines end in a bare carriage return. Save the file with LF or CRLF." if b"}\r{" in line else None


def json_items(content: bytes, name: str, reject: Reject, other_keys: list[str]) -> Numbered:
    """The items of a JSON list. The keys beside it are added to `other_keys`."""
    content = decode(content, name).encode()
    try:
        document = msgspec.json.decode(content.rstrip() or b"[]", type=list[msgspec.Raw] | dict[str, msgspec.Raw])
        if isinstance(document, dict):
            key = list_key(document, name)
            other_keys += [other for other in document if other != key]
            if content.count(f'"{key}"'.encode()) > 1:
                parse_json(content)  # refuses a second list under the same key
            document = msgspec.json.decode(document[key], type=list[msgspec.Raw])
    except msgspec.ValidationError as error:
        raise _not_a_list(name) from error
    except RecursionError:
        raise BadInput(f"{name}: {TOO_DEEP}") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise BadInput(_malformed(content, name, str(error))) from error
    line, counted, position = 1, 0, 0
    for item in map(bytes, document):
        start = content.index(item, position)
        line, counted, position = line + content.count(b"\n", counted, start), start, start + len(item)
        try:
            if len(item) > MAX_ROW_BYTES:
                raise ValueError(ROW_TOO_LARGE)
            yield line, parse_json(item)
        except ValueError as error:
            reject(line, str(error))


def yaml_items(content: bytes, name: str, reject: Reject, other_keys: list[str]) -> Numbered:
    """The items of a YAML list. The keys beside it are added to `other_keys`."""
    source = YamlFile(name, decode(content, name))
    if source.repeated_keys:
        raise BadInput(source.repeated_keys)
    if source.data is None:
        return
    items, listed = yaml_list(source)
    if isinstance(source.data, dict):
        other_keys += [key for key in source.data if key not in LIST_KEYS]
    for item, node in zip(items, listed.value, strict=True):
        try:
            if node.end_mark.index - node.start_mark.index > MAX_ROW_BYTES:
                raise ValueError(ROW_TOO_LARGE)
            check_value(item)
            yield node.start_mark.line + 1, item
        except ValueError as error:
            reject(node.start_mark.line + 1, str(error))


def yaml_list(source: YamlFile) -> tuple[list[Any], yaml.SequenceNode]:
    """The document's list of rows, and where it was typed."""
    path = [list_key(source.data, source.name)] if isinstance(source.data, dict) else []
    items, node = source.data[path[0]] if path else source.data, source.node(path)
    if not isinstance(items, list) or not isinstance(node, yaml.SequenceNode):
        raise _not_a_list(source.name)
    return items, node


def list_key(document: Mapping[str, object], name: str) -> str:
    """The one key, such as `cases`, under which a document keeps its rows."""
    keys = [key for key in LIST_KEYS if key in document]
    if len(keys) != 1:
        raise BadInput(f"{_not_a_list(name)} Its keys are: {', '.join(map(str, list(document)[:20])) or 'none'}.")
    return keys[0]


def _not_a_list(name: str) -> BadInput:
    return BadInput(f"{name}:1: should be a list of rows, alone or under one key of: {', '.join(LIST_KEYS)}.")


def _malformed(content: bytes, name: str, error: str) -> str:
    if not (at := re.search(r" \(byte (\d+)\)", error)):
        return f"{name}: not valid JSON: {error}"
    position = int(at[1])
    line = content.count(b"\n", 0, position) + 1
    fix = "Check the quotes, commas and brackets."
    if "trailing char" in error:
        fix = "If it has one object a line, rename it to .jsonl."
    elif content[position:].startswith((b"#", b"//", b"```")):
        fix = "JSON has no comments or Markdown fences."
    elif content[position:].startswith((b"NaN", b"Infinity")):
        fix = "NaN and Infinity are not values: write null."
    problem = error[: at.start()].removeprefix("JSON is malformed: ")
    return f"{name}:{line}: not valid JSON: {problem}. {fix}"
