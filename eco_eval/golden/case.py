"""One test case, the conversation that it may hold, and a versioned set of cases."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.files.plain_text import folded
from eco_eval.files.values import as_boolean, shown
from eco_eval.messages import Message, about, fault_at, like
from eco_eval.spec.validation import suggest
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key

DEFAULT_MAX_TURNS = 10
MOST_TURNS = 200
_EXAMPLE = '{"turns": [{"user": "Hi"}]} or {"goal": "Get order 7 refunded"}'

EXPECTED = "expected."


class Turn(msgspec.Struct, gc=False, omit_defaults=True):
    """One scripted message from the user, and what is expected of the reply to it."""

    user: str
    expected: dict[str, Any] = {}


class Conversation(msgspec.Struct, gc=False, omit_defaults=True):
    """Scripted `turns`, or a `goal` that a simulated user pursues. With both, the simulator follows the script."""

    turns: list[Turn] = []
    goal: str = ""
    persona: str = ""
    max_turns: int = DEFAULT_MAX_TURNS
    """With a goal, the most messages that the user sends, scripted ones included."""

    @property
    def most_turns(self) -> int:
        return max(self.max_turns, len(self.turns)) if self.goal else len(self.turns)

    def without_expectations(self) -> "Conversation":
        return msgspec.structs.replace(self, turns=[Turn(turn.user) for turn in self.turns])


def read_conversation(written: Any) -> Conversation:
    """The conversation that a case's file describes. All of its faults are raised together."""
    if not isinstance(written, dict):
        raise BadInput(like("conversation should be a group of fields.", _EXAMPLE))
    given = {key: value for key, value in written.items() if value is not None}
    if isinstance(given.get("turns"), list):
        given["turns"] = [_tidy_turn(turn) for turn in given["turns"]]
    if faults := list(_faults(given)):
        raise BadInput(faults)
    return msgspec.convert(given, Conversation, strict=False)


def _tidy_turn(turn: Any) -> Any:
    """A turn may be its text alone, and a user may say just a number."""
    given = turn if isinstance(turn, dict) else {"user": turn}
    tidy = {key: value for key, value in given.items() if value is not None}
    if type(tidy.get("user")) is int:
        tidy["user"] = str(tidy["user"])
    return tidy


def _faults(given: dict[str, Any]) -> Iterator[str | Message]:
    yield from (f"conversation has {fault}" for fault in _unknown_keys(given, Conversation))
    turns, most = given.get("turns", []), given.get("max_turns", DEFAULT_MAX_TURNS)
    if not isinstance(turns, list):
        yield like("conversation.turns should be a list.", '[{"user": "Hi"}]')
    elif len(turns) > MOST_TURNS:
        yield f"conversation has more than the limit of {MOST_TURNS} turns. Split it."
    else:
        for number, turn in enumerate(turns, 1):
            yield from (about(f"turn {number}", fault) for fault in _turn_faults(turn))
    for key in ("goal", "persona"):
        if key in given and not _is_text(given[key]):
            yield f"conversation.{key} should be some text, and is {shown(given[key])}."
    if isinstance(most, bool) or most not in range(1, MOST_TURNS + 1):
        yield f"conversation.max_turns should be a whole number from 1 to {MOST_TURNS}, and is {shown(most)}."
    elif "max_turns" in given and isinstance(turns, list) and len(turns) > most:
        yield f"conversation has {len(turns)} turns, but max_turns is {most}. Raise it, or remove it."
    if "goal" not in given and not turns:
        yield like("conversation needs turns or a goal.", _EXAMPLE)
    elif "goal" not in given and "persona" in given:
        yield "conversation.persona describes a simulated user, who needs a goal. Add one, or remove the persona."


def _turn_faults(turn: dict[str, Any]) -> Iterator[str | Message]:
    if "role" in turn or "assistant" in turn:
        yield like("a turn holds only what the user says. Earlier replies go in inputs.history.", '{"user": "Hi"}')
        return
    yield from _unknown_keys(turn, Turn)
    if not _is_text(turn.get("user")):
        yield like("needs the text that the user says.", '{"user": "Hi"}')
    expected = turn.get("expected", {})
    if not isinstance(expected, dict):
        yield like("expected should be a group of fields.", '{"answer": "Ada"}')
    else:
        yield from settle_abstention(expected)


def settle_abstention(expected: dict[str, Any]) -> Iterator[str]:
    """Read a `should_abstain` such as "yes" as a boolean, in place, or give its fault."""
    try:
        if expected.get("should_abstain") is not None:
            expected["should_abstain"] = as_boolean(expected["should_abstain"])
    except ValueError as error:
        yield f"expected.should_abstain: {error}"


def _unknown_keys(given: dict[str, Any], kind: type[msgspec.Struct]) -> Iterator[str]:
    known = kind.__struct_fields__
    return (f"unknown key {key!r}. {suggest(key, known)}" for key in given if key not in known)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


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

    @cached_property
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


class Occasion(msgspec.Struct):
    """A time when a version became the current one."""

    at: datetime | None
    note: str
    damaged_file: str = ""
    """The name under which the store keeps the unreadable file that this replaced."""


class KeptVersion(msgspec.Struct):
    """When a version of the golden set was first seen, and how it came about."""

    version: str
    at: datetime | None = None
    cases: int | None = None
    note: str = ""
    returns: list[Occasion] = []
    """Each time that an edit or a restore brought it back."""

    @property
    def occasions(self) -> list[Occasion]:
        """The newest first."""
        return [*reversed(self.returns), Occasion(self.at, self.note)]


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
        kept.returns.append(Occasion(now, note, damaged_file))
        store.save(Key.GOLDEN_DATE(ecosystem, golden.version), kept)


def describe_version(store: Store, ecosystem: str, version: str) -> KeptVersion:
    """When and how a version came about, if that is known."""
    return store.find(Key.GOLDEN_DATE(ecosystem, version), KeptVersion) or KeptVersion(version)


def load_version(store: Store, ecosystem: str, version: str) -> GoldenSet:
    """Read an earlier version of the golden set from the store."""
    return GoldenSet(store.load(Key.GOLDEN_SET(ecosystem, version), list[Case]))


def list_versions(store: Store, ecosystem: str) -> list[str]:
    """Every version of the golden set that the store has."""
    return [key.rpartition("/")[2].removesuffix(".json") for key in store.keys(Key.GOLDEN_SET.folder(ecosystem))]
