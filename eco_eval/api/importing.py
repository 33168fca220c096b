"""Import another tool's test set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.location import location_exists, write_location
from eco_eval.golden.edit_document import as_json_lines
from eco_eval.golden.importing.convert import Conversion
from eco_eval.golden.importing.metrics import suggested_metrics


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
    assumed: str | None
    """How the columns were read, when their names did not say."""
    outputs: int
    tool: str | None
    """The tool that wrote the file, where its columns tell."""
    metrics: list[dict[str, Any]]
    """Entries for `evaluation.metrics` that score these cases."""
    needs_simulator: bool


def golden_import(
    file: str | Path,
    out: str | Path,
    *,
    mapping: Mapping[str, str] | None = None,
    split: Mapping[str, str] | None = None,
    outputs: str | Path | None = None,
    overwrite: bool = False,
) -> Imported:
    """Convert another tool's test set, the Recorder's log, or any table given a `mapping`, to JSON Lines.

    `mapping` sends a column to a field such as `inputs.question`. `split` gives a list column's separator.
    `outputs` is a file for what a system answered, which a `recorded` target can replay.
    """
    written = [str(path) for path in (out, outputs) if path]
    for path in written:
        if not path.lower().endswith(".jsonl"):
            raise BadInput(f"{path}: an import writes JSON Lines. End the name in .jsonl.")
        if [Path(other).resolve() for other in (file, *written)].count(Path(path).resolve()) > 1:
            raise BadInput(f"{path} is named twice. The file to import, and each file to write, must differ.")
        if not overwrite and location_exists(path):
            raise BadInput(f"{path} exists. Name another file, or add --overwrite.")
    conversion = Conversion(str(file), mapping or {}, split or {}, keep_outputs=bool(outputs))
    golden, account = conversion.cases(), conversion.account
    if outputs:
        if not conversion.outputs:
            raise BadInput(f"{file} has no column of outputs, such as response or actual_output. Leave out --outputs.")
        write_location(str(outputs), msgspec.json.Encoder().encode_lines(conversion.outputs))
    write_location(str(out), as_json_lines(golden.cases))
    return Imported(
        out=str(out),
        cases=len(golden.cases),
        version=golden.version,
        carried=account.carried,
        left_out=[LeftOut(what, rows, why) for (what, why), rows in account.left_out.items()],
        without_expected=sum(not case.expected for case in golden.cases),
        assumed=conversion.assumed,
        outputs=len(conversion.outputs),
        tool=conversion.tool.name,
        metrics=suggested_metrics(golden, account),
        needs_simulator=golden.needs_simulator,
    )
