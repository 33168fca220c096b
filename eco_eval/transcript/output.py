"""Finds the transcript in a target's output, and each turn's own output in that of a conversation."""

from contextlib import suppress
from itertools import pairwise
from typing import Any

import msgspec

from eco_eval.files.lookup import as_text
from eco_eval.files.values import shown
from eco_eval.transcript.messages import Message, ToolCall, Transcript
from eco_eval.transcript.parts import UnreadableMessages
from eco_eval.transcript.reader import read_call, read_messages, skim_messages


def transcript_of(output: dict[str, Any]) -> Transcript:
    """The output's `messages`, and what its `trajectory` and `answer` add to them.

    Raises `UnreadableMessages` if what it has cannot be read.
    """
    transcript = Transcript() if output.get("messages") is None else read_messages(output["messages"])
    messages = transcript.messages
    if not transcript.calls and (calls := read_calls(output.get("trajectory"))):
        ends_with_reply = bool(messages) and messages[-1].role == "assistant"
        messages.insert(len(messages) - 1 if ends_with_reply else len(messages), Message("assistant", "", calls))
    if (answer := as_text(output.get("answer"))).strip() not in transcript.answer:
        messages.append(Message("assistant", answer))
    return transcript


def readable_transcript(output: dict[str, Any]) -> Transcript | None:
    """The transcript, or None if it cannot be read. A system may use the field `messages` for something else."""
    with suppress(UnreadableMessages):
        return transcript_of(output)
    return None


def why_unreadable(output: dict[str, Any]) -> str:
    """Why the output's `messages` cannot be read, if so. A list of texts, such as warnings, is no transcript."""
    messages = output.get("messages")
    if messages is None or (isinstance(messages, list) and all(isinstance(each, str) for each in messages)):
        return ""
    try:
        read_messages(messages)
    except UnreadableMessages as error:
        return f"the messages cannot be read: {error}"
    return ""


def reports_calls(output: dict[str, Any]) -> bool:
    """Whether `messages` would show a tool call. Those that a conversation pieced together from answers would not."""
    return output.get("messages") is not None and not output.get("answers_only")


def read_calls(trajectory: Any) -> list[ToolCall]:
    """The calls in a list such as an output's `trajectory`."""
    if trajectory is None:
        return []
    if not isinstance(trajectory, list):
        raise UnreadableMessages(f"{shown(trajectory)} is not a list of tool calls")
    return [read_call(call) for call in trajectory]


def with_answer_and_trajectory(output: dict[str, Any]) -> dict[str, Any]:
    """The output, with the `answer` and the tools' names that follow from its `messages`, unless it has its own."""
    if not reports_calls(output) or ("answer" in output and "trajectory" in output):
        return output
    with suppress(UnreadableMessages):
        transcript = skim_messages(output["messages"])
        if any(message.role == "assistant" for message in transcript.messages):
            answer = {} if transcript.messages[-1].has_gap else {"answer": transcript.answer}
            calls = {} if transcript.unread else {"trajectory": [call.name for call in transcript.calls]}
            return answer | calls | output
    return output


def without_history(output: dict[str, Any], history: Any) -> dict[str, Any]:
    """Drop the history that the case gave, if the output repeats it. The system did not make those tool calls."""
    with suppress(UnreadableMessages):
        if history and (earlier := read_messages(history)).calls:
            given, returned = _dialogue_in(earlier), _dialogue_in(read_messages(output["messages"]))
            if list(map(_gist, returned[: len(given)])) == list(map(_gist, given)):
                return output | {"messages": Transcript(returned[len(given) :]).as_chat_messages()}
    return output


def _dialogue_in(transcript: Transcript) -> list[Message]:
    return [message for message in transcript.messages if message.role != "system"]


def _gist(message: Message) -> object:
    return message.role, message.text, [call.name for call in message.calls]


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
