"""The column names of ragas (old and new), DeepEval and OpenAI evals."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from eco_eval.files.values import as_list, as_object, shown
from eco_eval.golden.importing.draft import Draft

QUESTIONS = ("question", "user_input", "input")
ANSWERS = ("ground_truth", "reference", "expected_output", "expected_answer", "reference_answer")
ANSWER_LISTS = ("ground_truths", "ideal")
CONTEXTS = ("reference_contexts", "ground_truth_contexts", "ground_truth_context", "context")
OUTPUTS = {
    **dict.fromkeys(["answer", "response", "actual_output", "output", "completion"], "answer"),
    **dict.fromkeys(["contexts", "retrieved_contexts", "retrieval_context"], "contexts"),
    "tools_called": "trajectory",
}
LABELS = (
    *("synthesizer_name", "evolution_type", "question_type", "persona_name", "query_style", "query_length"),
    *("comments", "source_file"),
)
_ROLES = {"human": "user", "ai": "assistant"}


def read_question(draft: Draft, column: str, value: Any) -> None:
    """Of a conversation, the last message is the question and the others are its history."""
    messages = None
    with suppress(ValueError):
        messages = as_list(value)
    if not messages or not all(isinstance(message, dict) and "content" in message for message in messages):
        draft.carry(column, "inputs.question", value)
        return
    *history, last = [{"role": _role(message), "content": message["content"]} for message in messages]
    if last["role"] != "user":
        raise ValueError("the conversation does not end with the user's message. Cut it off there.")
    draft.carry(column, "inputs.question", last["content"])
    if history:
        draft.carry(column, "inputs.history", history)
    if any(message.get("tool_calls") for message in messages):
        draft.leave_out(f"{column} tool calls", "a history holds only roles and text")


def read_answer(draft: Draft, column: str, value: Any) -> None:
    draft.carry(column, "expected.answer", value)


def read_answers(draft: Draft, column: str, value: Any) -> None:
    answers = [value]
    with suppress(ValueError):
        answers = as_list(value)
    if answers:
        draft.carry(column, "expected.answer", answers[0])
    if len(answers) > 1 or (answers and column == "ideal"):
        draft.carry(column, "expected.acceptable", answers)


def read_contexts(draft: Draft, column: str, value: Any) -> None:
    if contexts := _contexts(column, value):
        draft.carry(column, "expected.contexts", contexts)


def read_context_ids(draft: Draft, column: str, value: Any) -> None:
    draft.carry(column, "expected.context_ids", as_list(value))


def read_tools(draft: Draft, column: str, value: Any, path: str = "expected.trajectory") -> None:
    calls = as_list(value, "|")
    names = [call.get("name") if isinstance(call, dict) else call for call in calls]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"{shown(value)} has a tool call with no name. Add one.")
    draft.carry(column, path, names)
    if any(isinstance(call, dict) and sum(map(bool, call.values())) > 1 for call in calls):
        draft.leave_out(f"{column} arguments", "only the tools' names are carried over")


def read_label(draft: Draft, column: str, value: Any) -> None:
    draft.carry(column, f"labels.{column}", value)


def read_metadata(draft: Draft, column: str, value: Any) -> None:
    try:
        labels = as_object(value)
    except ValueError:
        labels = {column: value}
    for key, item in labels.items():
        if item is not None:
            draft.carry(column, f"labels.{key.replace('.', '_')}", item)


def read_output(draft: Draft, column: str, value: Any) -> None:
    path = f"output.{OUTPUTS[column]}"
    if not draft.keeps_output:
        draft.leave_out(column, "a system's output; --outputs FILE keeps it for scoring, and --map makes it expected")
    elif path == "output.trajectory":
        read_tools(draft, column, value, path)
    else:
        draft.carry(column, path, _contexts(column, value) if path == "output.contexts" else value)


def _contexts(column: str, value: Any) -> list[Any]:
    # DeepEval joins its lists with bars; ragas writes them out.
    return as_list(value, "|" if column in ("context", "retrieval_context") else None)


def _role(message: dict[str, Any]) -> str:
    # OpenAI evals writes its few-shot examples as system messages with these names.
    if message.get("name") in ("example_user", "example_assistant"):
        return message["name"].removeprefix("example_")
    role = str(message.get("role") or message.get("type"))
    return _ROLES.get(role, role)


READERS: dict[str, Callable[[Draft, str, Any], None]] = {
    **dict.fromkeys(QUESTIONS, read_question),
    **dict.fromkeys(ANSWERS, read_answer),
    **dict.fromkeys(ANSWER_LISTS, read_answers),
    **dict.fromkeys(CONTEXTS, read_contexts),
    **dict.fromkeys(OUTPUTS, read_output),
    **dict.fromkeys(LABELS, read_label),
    **dict.fromkeys(["expected_tools", "reference_tool_calls"], read_tools),
    **dict.fromkeys(["metadata", "additional_metadata"], read_metadata),
    "reference_context_ids": read_context_ids,
}
