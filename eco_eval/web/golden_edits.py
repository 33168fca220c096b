"""Changes a golden set, after the checks that a run would make on the changed cases."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from eco_eval.errors import BadInput, Conflict
from eco_eval.golden.case import Case, GoldenSet, keep_version
from eco_eval.golden.cells import same
from eco_eval.golden.read import read_golden_set
from eco_eval.golden.write import edit_golden_set, not_saved
from eco_eval.messages import about
from eco_eval.plan.case_faults import golden_faults
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.web.doubts import doubts
from eco_eval.web.workspace import golden_file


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
