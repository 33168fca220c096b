"""Reads a golden set from a user's file, or from the dicts or DataFrame that a Python program hands over."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.location import list_location
from eco_eval.files.rows import Rows, parse_rows, read_rows
from eco_eval.files.values import as_boolean
from eco_eval.golden.case import Case, GoldenSet, read_conversation, settle_abstention
from eco_eval.golden.columns import SECTIONS, Columns, KnownFields, unknown
from eco_eval.messages import Message, about, like

MAX_CASES = 2_000_000
MAX_NAME_LENGTH = 256
_PLAIN_KEYS = frozenset(["name", *SECTIONS])
_KEYS = _PLAIN_KEYS | {"conversation"}
ReadCases = Callable[[str, Mapping[str, str]], GoldenSet]

_PARTS = {"name", "inputs", "expected", "labels", "conversation"}


def read_golden_set(location: str, types: Mapping[str, str] | None = None) -> GoldenSet:
    """The cases at a path or s3:// URL. All of the file's faults are raised together.

    `types` are the ecosystem's declared `inputs`: they say how to read a table's cells.
    """
    columns = Columns(types)
    return _golden_set(read_rows(location, columns.known), columns)


def parse_golden_set(
    content: bytes, name: str, types: Mapping[str, str] | None = None, fields: KnownFields | None = None
) -> GoldenSet:
    """The cases in a file's content; `name` tells the format. See `Columns` for `fields`."""
    columns = Columns(types, fields)
    return _golden_set(parse_rows(content, name, columns.known), columns)


class ReadWhenChanged:
    """A `read_golden_set` for polling. It reads a file again only when its ETag, or its time and size, have changed."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[object, GoldenSet]] = {}

    def __call__(self, location: str, types: Mapping[str, str]) -> GoldenSet:
        # Looked at before reading, so that a change made in between is seen the next time.
        state = list_location(location), dict(types)
        if location not in self._last or self._last[location][0] != state:
            self._last[location] = state, read_golden_set(location, types)
        return self._last[location][1]


def collect_cases(rows: Rows, shaped: Iterable[tuple[int, dict[str, Any]]]) -> GoldenSet:
    """Check rows that have the shape of cases."""
    cases: list[Case] = []
    lines: dict[str, int] = {}
    for line, row in shaped:
        if not _is_plainly_a_case(row) and (problems := list(_tidy(row))):
            for problem in problems:
                rows.reject(line, problem)
        elif (name := row["name"]) in lines:
            problem = f"the name {name!r} is repeated (first on line {lines[name]}). Give each case its own."
            rows.reject(line, Message("fault", problem, fields={"first_line": str(lines[name])}))
        elif len(cases) == MAX_CASES:
            raise BadInput(f"{rows.name}:{line}: more than the limit of {MAX_CASES:,} cases. Split the set.")
        else:
            lines[name] = line
            cases.append(Case(**row))
    rows.raise_faults()
    if not cases:
        fault = like("has no cases, and needs at least one.", '{"name": "first", "inputs": {"question": "Hi"}}')
        raise BadInput(msgspec.structs.replace(fault, place=rows.name))
    return GoldenSet(cases, rows.name, list(lines.values()))


def _golden_set(rows: Rows, columns: Columns) -> GoldenSet:
    if rows.is_table:
        return collect_cases(rows, columns.nest(rows, rows.readable()))
    return collect_cases(rows, _with_booleans(rows, columns) if rows.format == "yaml" else rows)


def _with_booleans(rows: Rows, columns: Columns) -> Iterator[tuple[int, dict[str, Any]]]:
    """In YAML a bare `yes` is text, unless the input is declared a boolean."""
    for line, row in rows:
        for field, value in row["inputs"].items() if isinstance(row.get("inputs"), dict) else ():
            if isinstance(value, str) and columns.kinds.get(f"inputs.{field}") == "boolean":
                with suppress(ValueError):
                    row["inputs"][field] = as_boolean(value)
        yield line, row


def _is_plainly_a_case(row: dict[str, Any]) -> bool:
    """The quick test that nearly every row passes."""
    name, expected = row.get("name"), row.get("expected", {})
    return (
        type(name) is str
        and _is_name(name)
        and type(row.get("inputs")) is type(expected) is type(row.get("labels", expected)) is dict
        and type(expected.get("should_abstain", False)) is bool
        and row.keys() <= _PLAIN_KEYS
    )


def _is_name(name: str) -> bool:
    return len(name) <= MAX_NAME_LENGTH and bool(name.strip()) and "\n" not in name and "\r" not in name


def _tidy(row: dict[str, Any]) -> Iterator[str | Message]:
    """Settle what can be read only one way, and give the problems that remain."""
    if "tool_results" in row and isinstance(inputs := row.get("inputs") or {}, dict) and "tool_results" not in inputs:
        row["inputs"] = inputs | {"tool_results": row.pop("tool_results")}
    for key in [key for key in row if key not in _KEYS]:
        yield unknown("key", key, sorted(_KEYS), "Move it into inputs, expected or labels.")
    if type(row.get("name")) is int:
        row["name"] = str(row["name"])
    if not isinstance(row.get("name"), str) or not _is_name(row["name"]):
        yield f"the case needs a name: one line of text, up to {MAX_NAME_LENGTH} characters."
    if is_conversation := row.get("conversation") is not None:
        try:
            row["conversation"] = read_conversation(row["conversation"])
        except BadInput as error:
            yield from (about(f"case {row.get('name')!r}", fault) for fault in error.messages)
    for section in SECTIONS:
        if row.get(section) is None and (section != "inputs" or is_conversation):
            row[section] = {}
        elif not isinstance(row.get(section), dict):
            yield like(f"the case needs {section} to be a group of fields.", '{"field": "value"}')
    if isinstance(row["expected"], dict):
        yield from settle_abstention(row["expected"])


def given_cases(cases: Any) -> GoldenSet:
    """A row is shaped like a case, or is flat with a table's column names. One without a name is given its number."""
    if isinstance(cases, str | os.PathLike):
        return read_golden_set(os.fspath(cases))
    if hasattr(cases, "to_dict"):  # a DataFrame, in which an empty cell is NaN
        cases = cases.astype(object).where(cases.notna(), None).to_dict("records")
    columns = Columns()
    rows = [_as_case(row, number, columns) for number, row in enumerate(cases, 1)]
    try:
        content = msgspec.json.Encoder(enc_hook=_plain).encode_lines(rows)
    except TypeError as error:
        raise BadInput(f"The cases must be JSON: {error}.") from error
    return parse_golden_set(content, "cases.jsonl")


def _as_case(row: Any, number: int, columns: Columns) -> Mapping[str, Any]:
    if not isinstance(row, Mapping):
        raise BadInput(f'Case {number} is a {type(row).__name__}. Write {{"inputs": {{...}}, "expected": {{...}}}}.')
    if "name" in row and row.keys() <= _PARTS and type(row.get("expected", {})) is dict:
        return row
    case: dict[str, Any] = {"name": f"case-{number:05d}", "inputs": {}}
    for column, value in row.items():
        if (path := columns.path(str(column))) is None:
            # Guessing could show the function its own answer.
            fix = f"Name it inputs.{column}, expected.{column} or labels.{column}."
            raise BadInput(f"Case {number}: it is not clear what {column!r} is. {fix}")
        if path == "expected" and not isinstance(value, Mapping):
            path = "expected.answer"
        *parents, last = path.split(".")
        place = case
        for step in parents:
            place = place.setdefault(step, {})
        if value is not None:
            place[last] = {**place.get(last, {}), **value} if isinstance(value, Mapping) else value
    return case


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"one holds a {type(value).__name__}")
