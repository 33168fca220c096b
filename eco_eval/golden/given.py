"""Cases that a Python program hands over: dicts, a DataFrame, or the name of a file."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.golden.case import GoldenSet
from eco_eval.golden.columns import Columns
from eco_eval.golden.read import parse_golden_set, read_golden_set

_PARTS = {"name", "inputs", "expected", "labels", "conversation"}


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
