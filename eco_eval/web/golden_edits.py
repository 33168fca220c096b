"""Changes to a golden set, held to the same checks as a run would make."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from eco_eval.errors import BadInput
from eco_eval.golden.case import Case, GoldenSet, keep_version
from eco_eval.golden.write import edit_golden_set
from eco_eval.plan.case_faults import golden_faults
from eco_eval.plan.plan import Plan
from eco_eval.store import Store


class GoldenVersion(msgspec.Struct):
    """The golden set after a change."""

    version: str
    cases: int


def save_cases(
    store: Store, plan: Plan, base_version: str | None, change: Callable[[list[Case]], list[Case]]
) -> GoldenVersion:
    """Both the old and the new version are kept, so that no edit loses a case for good."""

    def checked(old: list[Case]) -> list[Case]:
        keep_version(store, plan.name, GoldenSet(old))
        new, before = change(old), {case.name: case for case in old}
        changed = [case for case in new if not _same_test(before.get(case.name), case)]
        faults = golden_faults(plan.ecosystem, GoldenSet(changed, "", [0] * len(changed)), plan.target, plan.scorers)
        if refusals := [f"Not saved: {fault.partition(' ')[2]}" for fault in faults]:
            raise BadInput(refusals)
        return new

    golden = edit_golden_set(plan.golden.source, base_version, checked, plan.ecosystem.config.inputs)
    keep_version(store, plan.name, golden)
    return GoldenVersion(golden.version, len(golden.cases))


def edited(cases: list[Case], add: Sequence[Case], update: Mapping[str, Case], remove: Sequence[str]) -> list[Case]:
    _require(cases, [*update, *remove])
    gone = set(remove)
    return [*(update.get(case.name, case) for case in cases if case.name not in gone), *add]


def labelled(cases: list[Case], names: Sequence[str], label: str, value: Any) -> list[Case]:
    """None or "" takes the label away."""
    _require(cases, names)
    chosen = set(names)

    def relabelled(case: Case) -> Case:
        labels = case.labels | {label: value}
        if value in (None, ""):
            del labels[label]
        return replace(case, labels=labels)

    return [relabelled(case) if case.name in chosen else case for case in cases]


def _same_test(old: Case | None, new: Case) -> bool:
    return old is not None and old.inputs is new.inputs and old.expected is new.expected


def _require(cases: list[Case], names: Iterable[str]) -> None:
    known = {case.name for case in cases}
    if unknown := [name for name in names if name not in known]:
        raise BadInput(f"There is no case {name!r}." for name in unknown)
