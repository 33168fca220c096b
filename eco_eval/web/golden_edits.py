"""Edits, uploads and restores a golden set, after the checks that a run would make on the changed cases."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import PurePath
from typing import Annotated, Any

import msgspec
from fastapi import Depends, HTTPException, Query
from msgspec.structs import replace

from eco_eval.errors import BadInput, Conflict
from eco_eval.files.location import decode, location_exists, read_location
from eco_eval.files.rows import MAX_FILE_BYTES, format_of
from eco_eval.files.table import Delimited
from eco_eval.golden.case import (
    Case,
    GoldenSet,
    KeptVersion,
    describe_version,
    keep_version,
    list_versions,
    load_version,
)
from eco_eval.golden.columns import Columns, name_for, same
from eco_eval.golden.read import parse_golden_set, read_golden_set
from eco_eval.golden.write import edit_golden_set, not_saved, write_afresh
from eco_eval.messages import Message, about, fault_at
from eco_eval.plan.case_faults import golden_faults
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key
from eco_eval.web.case_shape import case_shape
from eco_eval.web.doubts import doubts
from eco_eval.web.workspace import Planned, Served, Workspace, golden_file

DAMAGED = "damaged"
"""The version of a file that cannot be read."""

CELL_KINDS = {"number": "number", "boolean": "boolean", "string": "any"}


class GoldenVersion(msgspec.Struct):
    """The golden set after a change."""

    version: str
    cases: int


class Changes(msgspec.Struct):
    """The names of the cases in which one version differs from another."""

    added: list[str]
    edited: list[str]
    removed: list[str]

    @classmethod
    def between(cls, old: Sequence[Case], new: Sequence[Case]) -> "Changes":
        before, names = {case.name: case for case in old}, {case.name for case in new}
        return cls(
            [case.name for case in new if case.name not in before],
            [case.name for case in new if not same(before.get(case.name, case), case)],
            [name for name in before if name not in names],
        )

    def __str__(self) -> str:
        groups = msgspec.structs.asdict(self).items()
        parts = [
            f"{verb} {names[0] if len(names) == 1 else f'{len(names):,} cases'}" for verb, names in groups if names
        ]
        return ", ".join(parts) or "no case changed"


def save_cases(
    store: Store,
    ecosystem: Ecosystem,
    base_version: str | None,
    change: Callable[[list[Case]], list[Case]],
    *,
    doubted_by: Plan | None = None,
    occasion: str = "",
) -> GoldenVersion:
    """Apply `change` to the golden set. Both the old and the new version are stored, so any edit can be undone.

    With `doubted_by`, an edit that does not look like that plan's cases is refused too.
    """
    before: list[Case] = []

    def checked(old: list[Case]) -> list[Case]:
        before[:] = old
        keep_version(store, ecosystem.name, GoldenSet(old))
        new, tests = change(old), {case.name: case.test for case in old}
        changed = [case for case in new if tests.get(case.name) != case.test]
        require_fit(ecosystem, new, changed)
        if doubted_by and changed:
            require_no_doubt(doubted_by, changed, [case for case in new if tests.get(case.name) == case.test])
        return new

    golden = edit_golden_set(golden_file(ecosystem), base_version, checked, ecosystem.config.inputs)
    if golden.version != GoldenSet(before).version:
        changes = Changes.between(before, golden.cases)
        keep_version(store, ecosystem.name, golden, f"{occasion}, which {changes}" if occasion else str(changes))
    return GoldenVersion(golden.version, len(golden.cases))


def require_fit(ecosystem: Ecosystem, cases: list[Case], changed: list[Case]) -> None:
    """Refuse cases that the config would not open with, or a changed one that a run would refuse."""
    if not cases:
        raise BadInput("Not saved: a golden set that has no cases measures nothing. Keep at least one.")
    own, golden = golden_file(ecosystem), GoldenSet(cases)
    try:
        plan = compile_plan(
            ecosystem, verify=False, read=lambda file, types: golden if file == own else read_golden_set(file, types)
        )
    except BadInput as error:
        raise not_saved(about("the settings would not fit these cases", each) for each in error.messages) from None
    if faults := list(golden_faults(ecosystem, _unplaced(changed), plan.target, plan.scorers)):
        raise not_saved(faults)


def require_no_doubt(plan: Plan, changed: list[Case], others: Sequence[Case]) -> None:
    if found := doubts(plan, _unplaced(changed), others):
        raise not_saved(found)


def _unplaced(cases: list[Case]) -> GoldenSet:
    return GoldenSet(cases, "", [0] * len(cases))


def case_version(case: Case) -> str:
    return digest(case)


def require_unchanged(cases: list[Case], versions: Mapping[str, str]) -> None:
    """Refuse an edit of a case that someone else has changed or removed since it was read."""
    now = {case.name: case_version(case) for case in cases if case.name in versions}
    if stale := [name for name, version in versions.items() if now.get(name) != version]:
        raise Conflict(
            f"Nothing was saved, because someone else has {'changed' if name in now else 'removed'} the case "
            f"{name!r} since you read it."
            for name in stale
        )


def edited(cases: list[Case], add: Sequence[Case], update: Mapping[str, Case], remove: Sequence[str]) -> list[Case]:
    _require(cases, [*update, *remove])
    gone = set(remove)
    taken = {case.name for case in cases} - gone - set(update)
    if repeated := [case.name for case in (*add, *update.values()) if case.name in taken]:
        raise BadInput(f"Not saved: the name {name!r} is repeated. Give each case its own." for name in repeated)
    return [*(update.get(case.name, case) for case in cases if case.name not in gone), *add]


def labelled(cases: list[Case], names: Sequence[str], label: str, value: Any) -> list[Case]:
    """The cases, with a label set on the named ones. A value of None or "" removes the label."""
    _require(cases, names)
    chosen = set(names)

    def relabelled(case: Case) -> Case:
        labels = case.labels | {label: value}
        if value in (None, ""):
            del labels[label]
        return replace(case, labels=labels)

    return [relabelled(case) if case.name in chosen else case for case in cases]


def _require(cases: list[Case], names: Iterable[str]) -> None:
    known = {case.name for case in cases}
    if unknown := [name for name in names if name not in known]:
        raise BadInput(f"There is no case {name!r}." for name in unknown)


@lru_cache(maxsize=2)
def _kept(store: Store, ecosystem: str, version: str) -> GoldenSet:
    if version not in list_versions(store, ecosystem):
        raise HTTPException(404, f"No version {version!r} of this golden set is kept.")
    return load_version(store, ecosystem, version)


def _open_version(
    workspace: Served,
    plan: Planned,
    version: Annotated[str | None, Query(description="An earlier version. By default the current one.")] = None,
) -> GoldenSet:
    return _kept(workspace.store, plan.name, version) if version and version != plan.golden.version else plan.golden


Opened = Annotated[GoldenSet, Depends(_open_version)]


def dated_versions(store: Store, ecosystem: str, golden: GoldenSet | None) -> list[KeptVersion]:
    """The current version, and then the others from the newest."""
    current = golden.version if golden else None
    names = filter(None, [current, *list_versions(store, ecosystem)])
    versions = {each: describe_version(store, ecosystem, each) for each in names}
    if golden:
        versions[golden.version].cases = len(golden.cases)
    never = datetime.min.replace(tzinfo=UTC)
    return sorted(versions.values(), key=lambda kept: (kept.version == current, kept.at or never), reverse=True)


def restore(workspace: Workspace, ecosystem: Ecosystem, version: str, base_version: str) -> GoldenVersion:
    """Bring a version back. What the file holds now is kept first, even if it cannot be read."""
    store, name, now = workspace.store, ecosystem.name, workspace.cases(ecosystem)
    cases = now.cases if now and now.version == version else _kept(store, name, version).cases
    occasion = f"restored version {version[:12]}"
    if now:
        return save_cases(store, ecosystem, base_version, lambda _: cases, occasion=occasion)
    if base_version != DAMAGED:
        raise Conflict("Nothing was restored: the golden set's file has been damaged since you read it.")
    require_fit(ecosystem, cases, cases)
    location, copy = golden_file(ecosystem), ""
    if location_exists(location):
        content = read_location(location, MAX_FILE_BYTES)
        store.write(Key.DAMAGED_GOLDEN_FILE(name, copy := f"{digest(content)}{PurePath(location).suffix}"), content)
    golden = write_afresh(location, cases, ecosystem.config.inputs)
    keep_version(store, name, golden, f"{occasion}, in place of a file that could not be read", copy)
    return GoldenVersion(golden.version, len(golden.cases))


class Upload(GoldenSet):
    """The cases of an uploaded file. Its faults omit generated case names, which the author would not recognise."""

    def fault(self, index: int, problem: str | Message) -> Message:
        if self.cases[index].name == name_for(self.cases[index].inputs):
            return fault_at(self.source, self.lines[index], problem)
        return super().fault(index, problem)


def read_upload(plan: Plan, name: str, content: bytes, *, adding: bool, despite_doubts: bool) -> list[Case]:
    """A column may be named after any field of the existing cases, such as `Source` for `expected.source`."""
    if name.lower().endswith(".gz"):
        raise BadInput(f"{name}: an upload cannot be compressed. Unzip it first.")
    types = plan.ecosystem.config.inputs
    fields = {
        path: CELL_KINDS.get(field.kind) if field.is_uniform else None
        for path, field in case_shape(plan).walk()
        if not path.startswith("conversation.")
    }
    try:
        read = parse_golden_set(content, name, types, fields)
        upload = Upload(read.cases, name, read.lines)
        faults = list(golden_faults(plan.ecosystem, upload, plan.target, plan.scorers))
        faults += _already_there(upload, plan.golden) if adding else ()
    except BadInput as error:
        faults = error.messages
    if faults:
        raise BadInput(_by_row(faults, name, content, Columns(types, fields)))
    if not despite_doubts and (found := doubts(plan, upload, plan.golden.cases if adding else [])):
        raise BadInput(_by_row(found, name, content, Columns(types, fields)))
    return upload.cases


def _already_there(upload: Upload, golden: GoldenSet) -> Iterator[Message]:
    taken = {case.name for case in golden.cases}
    for index, case in enumerate(upload.cases):
        if case.name in taken:
            yield upload.fault(index, "the golden set has this case already. Remove it, rename it, or choose Replace.")


def _by_row(faults: list[Message], name: str, content: bytes, columns: Columns) -> Iterable[Message]:
    """A CSV cell may hold line breaks, so a spreadsheet's row 4 can start on the file's line 7."""
    kind, rows = format_of(name), {}
    if kind not in ("csv", "tsv", "xlsx"):
        return faults
    if kind != "xlsx":
        table = Delimited(decode(content, name), columns.known, "\t" if kind == "tsv" else ",")
        rows = {str(line): row for row, (line, _) in enumerate(table.grid(lambda *_: None), table.header.line or 1)}

    def by_row(fault: Message) -> Message:
        line, first = fault.fields["line"], fault.fields.get("first_line", "")
        problem = fault.problem.replace(f"line {first})", f"row {rows.get(first, first)})") if first else fault.problem
        return replace(fault, problem=problem, place=f"{name}, row {rows.get(line, line)}")

    return [by_row(fault) if "line" in fault.fields else fault for fault in faults]
