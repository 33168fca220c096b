"""Outputs that are already in a file."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from pydantic import Field

from eco_eval.errors import BadInput, CallFailed
from eco_eval.files.location import is_s3, read_location
from eco_eval.files.lookup import as_text
from eco_eval.files.rows import MAX_FILE_BYTES, read_rows
from eco_eval.files.values import as_list, as_number, as_object
from eco_eval.providers.session import Session, Usage
from eco_eval.store.digest import digest
from eco_eval.targets.base import Call, Context, Target, Timed

Row = dict[str, Any]
NAMES = ("name", "case", "id")
QUESTIONS = ("question", "query")
NOT_OUTPUT = (*NAMES, *QUESTIONS, "inputs", "expected", "labels", "replicate", "latency", "error")
LISTS = ("contexts", "citations", "trajectory")


class Recording(msgspec.Struct, gc=False):
    """One row. Its output is kept as JSON, since millions of parsed objects would slow the garbage collector."""

    replicate: float
    latency: float
    inputs: Row
    questions: list[tuple[str, str]]
    error: str
    output: msgspec.Raw


Recordings = dict[tuple[str, str], list[Recording]]


class RecordedTarget(Target):
    """A row belongs to a case by its name, or else by its inputs or question. A case's rows are its replicates."""

    recorded: str = Field(min_length=1)
    """A file in any format that a golden set may have, or an s3:// URL."""

    takes_turns: ClassVar[bool] = False

    def connect(self, session: Session) -> Call:
        location = self._location(session.folder)
        recordings = self._read_already.get(location) or self._read_already.setdefault(location, _read(location))

        def call(inputs: dict[str, Any], context: Context) -> Timed:
            keys = [("name", context.case.strip()), ("inputs", digest(inputs)), *_questions(inputs)]
            if not (rows := next((recordings[key] for key in keys if key in recordings), None)):
                raise CallFailed(f"{self.recorded} has no output for this case")
            if session.replicates and len(rows) > session.replicates:
                raise BadInput(
                    f"{self.recorded} has {len(rows)} rows for case {context.case!r}, and the run would read only "
                    f"{session.replicates}. Set evaluation.replicates to {len(rows)}, or remove the extra rows."
                )
            if context.replicate >= len(rows):
                session.meter.record("target", Usage(reused=1))
            return _replay(rows[context.replicate % len(rows)], inputs)

        return call

    def identity(self, folder: Path) -> Any:
        return ["recorded", digest(read_location(self._location(folder), MAX_FILE_BYTES))]

    @cached_property
    def _read_already(self) -> dict[str, Recordings]:
        """A run connects once to check the file, and again to replay it."""
        return {}

    def _location(self, folder: Path) -> str:
        return self.recorded if is_s3(self.recorded) else str(folder / self.recorded)


def _read(location: str) -> Recordings:
    rows = read_rows(location, (*NOT_OUTPUT, *LISTS, "output", "answer", "abstained", "usage"))
    recordings: Recordings = defaultdict(list)
    for line, row in rows:
        try:
            row |= {name: text for name, text in rows.shown(line).items() if name in ("answer", "output", *QUESTIONS)}
            row = {name: _cell(name, text) for name, text in row.items()} if rows.is_table else row
            replicate, latency = (as_number(row.get(key) or 0, rows.decimal_comma) for key in ("replicate", "latency"))
            row["inputs"] = as_object(row.get("inputs") or {})
            error, output = as_text(row.get("error") or ""), msgspec.Raw(msgspec.json.encode(_output_in(row)))
            for key in _keys(row):
                recordings[key].append(Recording(replicate, latency, row["inputs"], _questions(row), error, output))
        except ValueError as error:
            rows.reject(line, str(error))
    if not recordings:
        raise BadInput(f'{location} has no rows. Write one for each case, like {{"name": "a", "answer": "..."}}.')
    return {key: sorted(found, key=lambda row: row.replicate) for key, found in recordings.items()}


def _keys(row: Row) -> list[tuple[str, str]]:
    names = [("name", as_text(row[key]).strip()) for key in NAMES if row.get(key) is not None][:1]
    # An `id` may be the row's own, and no case's name.
    if names and ("name" in row or "case" in row):
        return names
    if not (keys := names + ([("inputs", digest(row["inputs"]))] if row["inputs"] else _questions(row))):
        raise ValueError("does not say which case it belongs to. Add its name, inputs or question.")
    return keys


def _questions(fields: Row) -> list[tuple[str, str]]:
    return [("question", as_text(fields[key]).strip()) for key in QUESTIONS if key in fields][:1]


def _cell(column: str, text: str) -> Any:
    if column in LISTS:
        return as_list(text)
    with suppress(ValueError):
        if text.startswith("{"):
            return as_object(text)
        if text.startswith("[") and column not in ("answer", *NAMES, *QUESTIONS):
            return as_list(text)
    return text


def _output_in(row: Row) -> Row:
    if isinstance(output := row.get("output"), dict):
        return output
    beside = {name: value for name, value in row.items() if name not in (*NOT_OUTPUT, "output")}
    return beside if output is None else {"answer": output} | beside


def _replay(row: Recording, inputs: dict[str, Any]) -> Timed:
    asked, asks = row.questions, _questions(inputs)
    if (row.inputs and row.inputs != inputs) or (asked and asks and asked != asks):
        raise CallFailed("its output was recorded for other inputs. Record it again")
    if row.error:
        failure = CallFailed(row.error)
        failure.seconds = row.latency
        raise failure
    return Timed(row.output, row.latency)
