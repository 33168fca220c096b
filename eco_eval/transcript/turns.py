"""Finds each turn's own output inside the output of a whole conversation."""

from itertools import pairwise
from typing import Any

import msgspec

from eco_eval.transcript.messages import Transcript
from eco_eval.transcript.output import readable_transcript, with_answer_and_trajectory


class TakenTurn(msgspec.Struct):
    """One item of a conversation's `turns`."""

    user: str
    output: dict[str, Any]
    """What the target returned, without its messages."""
    span: tuple[int, int] | None = None
    """Where those messages are among the conversation's, if the target returned any."""


def taken_turns(output: dict[str, Any]) -> list[TakenTurn]:
    """Each turn, with its messages put back. A reply may rest on what any tool has returned up to then."""
    try:
        turns = msgspec.convert(output.get("turns"), list[TakenTurn])
        messages = output.get("messages") or []
    except msgspec.ValidationError:
        messages = (readable_transcript(output) or Transcript()).as_chat_messages()
        turns = _cut_into_turns(messages)
    for turn in turns:
        if turn.span:
            start, end = turn.span
            results = [message["content"] for message in messages[:end] if message["role"] == "tool"]
            sources = {"contexts": results} if results and not turn.output.get("contexts") else {}
            turn.output = with_answer_and_trajectory(turn.output | sources | {"messages": messages[start:end]})
    return turns


def _cut_into_turns(messages: list[dict[str, Any]]) -> list[TakenTurn]:
    """A recording has no `turns`. Each begins with a message from the user."""
    starts = [place for place, message in enumerate(messages) if message["role"] == "user"]
    return [
        TakenTurn(messages[start]["content"], {}, (start, end)) for start, end in pairwise([*starts, len(messages)])
    ]
