"""Changes a golden set in the user's own file."""

import copy
import gzip
import io
from collections.abc import Callable, Iterable, Mapping

import msgspec

from eco_eval.errors import BadInput, Conflict
from eco_eval.files.json_value import check_value
from eco_eval.files.location import update_location, write_location
from eco_eval.files.rows import MAX_FILE_BYTES, format_of
from eco_eval.golden.case import Case, GoldenSet
from eco_eval.golden.columns import Columns
from eco_eval.golden.edit_document import as_json_lines, as_row, edit_json, edit_json_lines, edit_yaml
from eco_eval.golden.edit_table import edit_table
from eco_eval.golden.read import parse_golden_set
from eco_eval.messages import Message, about

_NO_CASES = {"jsonl": b"\n", "json": b"[]", "yaml": b"[]"}


def not_saved(faults: Iterable[Message]) -> BadInput:
    """The error for an edit. Its cases are in no file yet, so their faults have no place."""
    return BadInput(about("Not saved", msgspec.structs.replace(fault, place="")) for fault in faults)


def edit_golden_set(
    location: str,
    base_version: str | None,
    change: Callable[[list[Case]], Iterable[Case]],
    types: Mapping[str, str] | None = None,
) -> GoldenSet:
    """Replace the cases by `change(cases)`, in the file's own format, and return the new set.

    Cases keep their places, and new ones go last. With no `base_version` the change applies to whatever is there.
    `change` may be called more than once. The file is written only if it reads back as exactly the new cases.
    """
    results = []

    def rewrite(content: bytes) -> bytes:
        old = parse_golden_set(content, location, types)
        if base_version not in (None, old.version):
            raise Conflict(f"Nothing was saved: the golden set changed since you read it, to version {old.version}.")
        new = _checked(change(copy.deepcopy(old.cases)))
        if new.version != old.version:
            content = _render(content, old, new.cases, Columns(types))
        results.append(_read_back(content, location, new, types))
        return content

    update_location(location, MAX_FILE_BYTES, rewrite)
    return results[-1]


def write_afresh(location: str, cases: list[Case], types: Mapping[str, str] | None = None) -> GoldenSet:
    """Write the cases in the file's format, over whatever it holds."""
    content = _NO_CASES.get(format_of(location) or "") or _table_without_cases(location)
    content = gzip.compress(content) if location.lower().endswith(".gz") else content
    content = _render(content, GoldenSet([], location), cases, Columns(types))
    golden = _read_back(content, location, GoldenSet(cases), types)
    write_location(location, content)
    return golden


def _table_without_cases(location: str) -> bytes:
    if format_of(location) != "xlsx":
        return b"name\n"
    from openpyxl import Workbook

    book, content = Workbook(), io.BytesIO()
    book.worksheets[0].append(["name"])
    book.save(content)
    return content.getvalue()


def _checked(changed: Iterable[Case]) -> GoldenSet:
    cases = list(changed)
    for case in cases:
        try:
            check_value(as_row(case))
        except ValueError as error:
            raise BadInput(f"case {case.name!r}: {error}") from error
    try:
        return parse_golden_set(as_json_lines(cases), "cases.jsonl")
    except BadInput as error:
        raise not_saved(error.messages) from None
    except UnicodeEncodeError as error:
        raise BadInput("Not saved: the edit holds text that is not valid Unicode.") from error


def _render(content: bytes, old: GoldenSet, cases: list[Case], columns: Columns) -> bytes:
    if zipped := old.source.lower().endswith(".gz"):
        content = gzip.decompress(content)
    name = old.source[:-3] if zipped else old.source
    planned = _planned(old.cases, cases)
    if edit := {"jsonl": edit_json_lines, "json": edit_json, "yaml": edit_yaml}.get(format_of(name) or ""):
        content = edit(content, old, planned)
    else:
        content = edit_table(content, name, old, planned, columns)
    return gzip.compress(content, mtime=0) if zipped else content


def _planned(old: list[Case], new: list[Case]) -> list[Case | None]:
    """One entry for each old case (None if it is removed), then the new ones. A renamed case keeps its place."""
    unplaced = {case.name: case for case in new}
    planned = [unplaced.pop(case.name, None) for case in old]
    for index, (before, after) in enumerate(zip(old, new, strict=False)):
        if planned[index] is None and after.name in unplaced and before.asked == after.asked:
            planned[index] = unplaced.pop(after.name)
    return [*planned, *unplaced.values()]


def _read_back(content: bytes, location: str, wanted: GoldenSet, types: Mapping[str, str] | None) -> GoldenSet:
    refusal = f"{location} was left as it is, because it cannot hold this edit exactly. Edit it by hand, or use JSONL."
    try:
        found = parse_golden_set(content, location, types)
    except BadInput as error:
        raise BadInput([refusal, *(f"It would have this fault: {fault}" for fault in error.faults)]) from error
    if found.version != wanted.version:
        raise BadInput(refusal)
    return found
