"""The user's side of a case that takes several turns."""

from collections.abc import Iterator
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.values import as_boolean, shown
from eco_eval.messages import Message, about, like
from eco_eval.spec.validation import suggest

DEFAULT_MAX_TURNS = 10
MOST_TURNS = 200
_EXAMPLE = '{"turns": [{"user": "Hi"}]} or {"goal": "Get order 7 refunded"}'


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
    elif expected.get("should_abstain") is not None:
        try:
            expected["should_abstain"] = as_boolean(expected["should_abstain"])
        except ValueError as error:
            yield f"expected.should_abstain: {error}"


def _unknown_keys(given: dict[str, Any], kind: type[msgspec.Struct]) -> Iterator[str]:
    known = kind.__struct_fields__
    return (f"unknown key {key!r}. {suggest(key, known)}" for key in given if key not in known)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())
