"""Import another tool's test set."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.location import is_s3, location_exists, write_location
from eco_eval.golden.edit_document import as_json_lines
from eco_eval.golden.importing.convert import Conversion
from eco_eval.golden.read import parse_golden_set


class LeftOut(msgspec.Struct):
    what: str
    rows: int
    why: str


class Imported(msgspec.Struct):
    """What was written, and what was not."""

    out: str
    cases: int
    version: str
    carried: dict[str, list[str]]
    """Each column, and the fields it filled."""
    left_out: list[LeftOut]
    without_expected: int
    """How many cases expect nothing."""


def golden_import(
    file: str | Path,
    out: str | Path,
    *,
    mapping: Mapping[str, str] | None = None,
    split: Mapping[str, str] | None = None,
    promptfoo: bool = False,
    overwrite: bool = False,
) -> Imported:
    """Convert a test set of ragas, DeepEval, promptfoo or OpenAI evals, or any table given a `mapping`, to JSONL.

    `mapping` sends a column to a field such as `inputs.question`. `split` gives a list column's separator.
    """
    file, out = str(file), str(out)
    if not out.lower().endswith(".jsonl"):
        raise BadInput(f"{out}: cases are imported as JSON Lines. End the name in .jsonl.")
    if file == out or (not is_s3(out) and Path(file).resolve() == Path(out).resolve()):
        raise BadInput(f"{out} is the file to import. Name another for the cases.")
    if not overwrite and location_exists(out):
        raise BadInput(f"{out} exists. Name another file, or add --overwrite.")
    conversion = Conversion(file, mapping or {}, split or {}, promptfoo)
    content = as_json_lines(conversion.cases().cases)
    golden, ledger = parse_golden_set(content, out), conversion.ledger
    write_location(out, content)
    left_out = [LeftOut(what, rows, why) for (what, why), rows in ledger.left_out.items()]
    without_expected = sum(not case.expected for case in golden.cases)
    return Imported(out, len(golden.cases), golden.version, ledger.carried, left_out, without_expected)
