"""Finds each turn's own output inside the output of a whole conversation."""

from contextlib import suppress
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
    """Each turn, with its messages put back. A recording has no `turns`, and is cut at the user's messages."""
    with suppress(msgspec.ValidationError):
        turns = msgspec.convert(output.get("turns"), list[TakenTurn])
        for turn in turns:
            if turn.span:
                turn.output = turn.output | {"messages": output["messages"][slice(*turn.span)]}
        return turns
    messages = (readable_transcript(output) or Transcript()).messages
    starts = [place for place, message in enumerate(messages) if message.role == "user"]
    return [
        TakenTurn(
            messages[start].text,
            with_answer_and_trajectory({"messages": Transcript(messages[start:end]).as_chat_messages()}),
        )
        for start, end in zip(starts, [*starts[1:], None], strict=False)
    ]
