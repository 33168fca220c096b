"""Finds the transcript in a target's output."""

from contextlib import suppress
from typing import Any

from eco_eval.files.lookup import as_text
from eco_eval.files.values import shown
from eco_eval.transcript.messages import Message, ToolCall, Transcript
from eco_eval.transcript.shapes import UnreadableMessages, read_call, read_messages


def transcript_of(output: dict[str, Any]) -> Transcript:
    """The output's `messages`, or else one message made of its `answer` and `trajectory`.

    Raises `UnreadableMessages` if what it has cannot be read.
    """
    if output.get("messages") is not None:
        return read_messages(output["messages"])
    return Transcript([Message("assistant", as_text(output.get("answer")), read_calls(output.get("trajectory")))])


def read_calls(trajectory: Any) -> list[ToolCall]:
    """The calls in a list such as an output's `trajectory`."""
    if trajectory is None:
        return []
    if not isinstance(trajectory, list):
        raise UnreadableMessages(f"{shown(trajectory)} is not a list of tool calls")
    return [read_call(call) for call in trajectory]


def with_answer_and_trajectory(output: dict[str, Any]) -> dict[str, Any]:
    """The output, with the `answer` and the tools' names that follow from its `messages`, unless it has its own."""
    if "messages" not in output or ("answer" in output and "trajectory" in output):
        return output
    # A system may have a field called `messages` that is no transcript. Scorers that need one say so.
    with suppress(UnreadableMessages):
        transcript = read_messages(output["messages"])
        return {"answer": transcript.answer, "trajectory": [call.name for call in transcript.calls]} | output
    return output
