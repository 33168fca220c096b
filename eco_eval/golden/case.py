"""One test case, and a versioned set of them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from typing import Any

import msgspec

from eco_eval.files.as_read import folded
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.conversation import Conversation
from eco_eval.messages import Message, about, fault_at
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key

EXPECTED = "expected."


def _empty_section() -> dict[str, Any]:
    """msgspec would leave out a plain `{}` default, and a golden set's version is the hash of what it writes."""
    return {}


class Case(msgspec.Struct, gc=False, omit_defaults=True):
    """One test. A target sees `inputs` and what the user says in the `conversation`, but never `expected`."""

    name: str
    inputs: dict[str, Any]
    expected: dict[str, Any] = msgspec.field(default_factory=_empty_section)
    labels: dict[str, Any] = msgspec.field(default_factory=_empty_section)
    conversation: Conversation | None = None

    @property
    def asked(self) -> object:
        """All that decides what the target is sent. A stored output serves only a case that asks the same."""
        if not self.conversation:
            return self.inputs
        return [self.inputs, msgspec.to_builtins(self.conversation.without_expectations())]

    @property
    def most_turns(self) -> int:
        """How often the target may be called for one trial."""
        return self.conversation.most_turns if self.conversation else 1

    @property
    def test(self) -> object:
        """All that decides the score: the case without its name and labels."""
        return [self.inputs, self.expected, self.conversation]

    def label_values(self, label: str) -> list[str]:
        """A label's value as text; a list has several, and an absent label none. `expected.PATH` is a label too."""
        value = self.labels.get(label)
        if value is None and label.startswith(EXPECTED):
            value = lookup(self.expected, label.removeprefix(EXPECTED))
        values = [] if value is None or value is MISSING else value if isinstance(value, list) else [value]
        return [item if isinstance(item, str) else msgspec.json.encode(item).decode() for item in values]


def rows_by_label(cases: Sequence[Case], label: str) -> dict[str, list[int]]:
    """The positions of the cases that have each value. "EN" and "en " are one, named by the commoner spelling."""
    spelt: dict[str, list[int]] = {}
    for row, case in enumerate(cases):
        for value in case.label_values(label):
            spelt.setdefault(value, []).append(row)
    spellings: dict[str, list[str]] = {}
    for value in sorted(spelt, key=lambda value: (-len(spelt[value]), value)):
        spellings.setdefault(folded(value), []).append(value)
    return {same[0].strip(): sorted({row for each in same for row in spelt[each]}) for same in spellings.values()}


class TurnCase(Case, gc=False):
    """One scripted turn of a conversation, as a case of its own for scorers."""

    number: int = 1


def first_call(case: Case) -> Case:
    """The case with inputs like those of the target's first call, for checks and estimates."""
    if not (conversation := case.conversation):
        return case
    question = conversation.turns[0].user if conversation.turns else conversation.goal
    return msgspec.structs.replace(case, inputs={"history": []} | case.inputs | {"question": question})


def parts_of(case: Case) -> list[Case]:
    """The parts of a case that are scored: each turn that expects something, then the whole case."""
    if not (conversation := case.conversation):
        return [case]
    turns = [
        TurnCase(case.name, case.inputs | {"question": turn.user}, turn.expected, case.labels, number=number)
        for number, turn in enumerate(conversation.turns, 1)
        if turn.expected
    ]
    question = conversation.goal or conversation.turns[-1].user
    return [*turns, msgspec.structs.replace(case, inputs=case.inputs | {"question": question})]


@dataclass(frozen=True)
class GoldenSet:
    """Cases with unique names, in the file's order."""

    cases: list[Case]
    source: str = ""
    lines: list[int] = field(default_factory=list)
    """Where each case stands in `source`."""

    @cached_property
    def version(self) -> str:
        """The hash of the parsed content: the file's format and order do not matter."""
        return digest(sorted(self.cases, key=lambda case: case.name))

    @cached_property
    def parts(self) -> list[Case]:
        """Everything that can hold expectations: the cases, and the turns of their conversations."""
        if not any(case.conversation for case in self.cases):
            return self.cases
        return [part for case in self.cases for part in parts_of(case)]

    @cached_property
    def rows_with(self) -> Callable[[str], dict[str, list[int]]]:
        """`rows_by_label` of the parts. They are read once for each label."""
        return cache(partial(rows_by_label, self.parts))

    def label_counts(self) -> dict[str, int]:
        """How many values each label has."""
        found = {(label, value) for case in self.cases for label in case.labels for value in case.label_values(label)}
        return Counter(label for label, _ in found)

    @property
    def needs_simulator(self) -> bool:
        return any(case.conversation and case.conversation.goal for case in self.cases)

    def fault(self, index: int, problem: str | Message) -> Message:
        """`file:line: case NAME: problem`."""
        return fault_at(self.source, self.lines[index], about(f"case {self.cases[index].name!r}", problem))


class Return(msgspec.Struct):
    """A time when an edit or a restore brought back a version that was kept already."""

    at: datetime
    note: str
    damaged_file: str = ""
    """The name under which the store keeps the unreadable file that this replaced."""


class KeptVersion(msgspec.Struct):
    """When a version of the golden set was first seen, and how it came about."""

    version: str
    at: datetime | None = None
    cases: int | None = None
    note: str = ""
    returns: list[Return] = []


def keep_version(store: Store, ecosystem: str, golden: GoldenSet, note: str = "", damaged_file: str = "") -> None:
    """Store a copy of this version of the golden set. If the store has one already, only a `note` is added."""
    key, now = Key.GOLDEN_SET(ecosystem, golden.version), datetime.now(UTC)
    if not store.exists(key):
        store.save(
            Key.GOLDEN_DATE(ecosystem, golden.version), KeptVersion(golden.version, now, len(golden.cases), note)
        )
        store.save(key, golden.cases)
    elif note:
        kept = describe_version(store, ecosystem, golden.version)
        kept.returns.append(Return(now, note, damaged_file))
        store.save(Key.GOLDEN_DATE(ecosystem, golden.version), kept)


def describe_version(store: Store, ecosystem: str, version: str) -> KeptVersion:
    """When and how a version came about. Versions stored by release 0.1 have no date."""
    return store.find(Key.GOLDEN_DATE(ecosystem, version), KeptVersion) or KeptVersion(version)


def load_version(store: Store, ecosystem: str, version: str) -> GoldenSet:
    """Read an earlier version of the golden set from the store."""
    return GoldenSet(store.load(Key.GOLDEN_SET(ecosystem, version), list[Case]))


def list_versions(store: Store, ecosystem: str) -> list[str]:
    """Every version of the golden set that the store has."""
    return [key.rpartition("/")[2].removesuffix(".json") for key in store.keys(Key.GOLDEN_SET.folder(ecosystem))]
