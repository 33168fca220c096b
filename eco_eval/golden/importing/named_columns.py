"""Reads the columns that mean the same in any tool's file. Most of the names are those of ragas and DeepEval."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from eco_eval.files.table import fold
from eco_eval.files.values import as_list, as_object
from eco_eval.golden.importing.draft import CaseDraft, ColumnReader, into
from eco_eval.transcript import ToolCall, Transcript, read_call, read_words

ANSWERS = ("ground_truth", "reference", "expected_output", "expected_answer", "reference_answer")
_QUALIFIED = re.compile(r"(?:expected|correct|gold|golden|ideal|ground_truth|true)_(.+)")
_AN_ANSWER = re.compile(
    r"expected|gold|truth|ideal|groundtruth|ground_truths?|(?:reference|target|right)_(?:answer|output|response)s?"
)
_ANSWER_WORDS = ("answer", "answers", "output", "response", "reply", "completion", "result", "text")
_LIKELY = {"answer": "answer", "answers": "answer", "reference": "answer", "solution": "answer", "label": "label"}

_MESSAGE_KEYS = {"content", "parts", "tool_calls", "kwargs", "data"}
_MEDIA = ("image", "audio", "video", "file", "document")

QUESTIONS = ("question", "user_input", "input", "messages")
EXPECTED_CONTEXTS = ("reference_contexts", "ground_truth_contexts", "ground_truth_context", "context")
EXPECTED_CALLS = ("expected_tools", "reference_tool_calls", "expected_tool_use", "reference_trajectory")
GIVEN_ANSWERS = ("answer", "response", "actual_output", "output", "completion")
RETRIEVED = ("contexts", "retrieved_contexts", "retrieval_context")
LABELS = (
    *("synthesizer_name", "evolution_type", "question_type", "persona_name", "query_style", "query_length"),
    *("comments", "source_file"),
)
_SOURCED_CONTEXT = re.compile(r"deepeval_source=(?P<id>.*?),deepeval_context=(?P<text>.*)", re.DOTALL)


def snake_case(name: str) -> str:
    """`expectedOutput` and `Expected Output` are `expected_output`."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))


def truth_field(name: str) -> str | None:
    """The key of `expected` for a field whose name can only mean the truth, which the system must never be given."""
    if _AN_ANSWER.fullmatch(name := snake_case(name)):
        return "answer"
    if qualified := _QUALIFIED.fullmatch(name):
        return "answer" if qualified[1] in _ANSWER_WORDS else qualified[1]
    return None


def likely_truth_field(name: str) -> str | None:
    """Like `truth_field`, for an object that mixes inputs and truth. There a plain `answer` or `label` counts too."""
    return truth_field(name) or _LIKELY.get(snake_case(name))


def expected_field(name: str) -> str:
    """The key of `expected` for a field that is known to be the truth."""
    return truth_field(name) or ("answer" if snake_case(name) in (*_ANSWER_WORDS, "reference") else name)


def messages_in(value: Any) -> list[Any] | None:
    """The messages, if the value is a list of messages or such a list written as text."""
    with suppress(ValueError):
        items = as_list(value)
        if items and all(map(is_message, items)):
            return items
    return None


def is_message(item: Any) -> bool:
    if isinstance(item, list):
        return len(item) == 2 and item[0] in ("system", "user", "human", "assistant", "ai")
    return isinstance(item, dict) and bool(item.keys() & {"role", "type"}) and bool(item.keys() & _MESSAGE_KEYS)


def transcript_from(messages: list[Any]) -> Transcript:
    return read_words([_usual_message(each) if isinstance(each, dict) else each for each in messages])


def read_chat(draft: CaseDraft, column: str, messages: list[Any]) -> None:
    """Messages that end with the user's are a question and its history. Any others are a recorded conversation."""
    said = transcript_from(messages).messages
    users = [message.text for message in said if message.role == "user"]
    if any(map(_has_media, messages)):
        raise ValueError("a message holds a picture, sound or file, which a case cannot. Remove the row.")
    if not users:
        # OpenAI evals often put the whole task into the system message.
        if not said or said[-1].role != "system":
            raise ValueError("none of the messages is the user's. Add the question.")
        said[-1].role = "user"
    if said[-1].role == "user":
        draft.carry(column, "inputs.question", said[-1].text)
        history = said[:-1]
    else:
        draft.carry(column, "conversation.turns", [{"user": text} for text in users])
        draft.carry(f"{column} replies", "output.messages", Transcript(said).as_chat_messages())
        history = [message for message in said if message.role == "system"]
    if history:
        draft.carry(column, "inputs.history", Transcript(history).as_history())


def expected_calls(value: Any) -> list[Any]:
    """Each call as a name, or as `{name, arguments}` where it has arguments."""
    return [as_expected(call) for call in _calls(value)]


def as_expected(call: ToolCall) -> Any:
    if call.fault:
        raise ValueError(f"the call of {call.name} cannot be compared: {call.fault}.")
    return {"name": call.name, "arguments": call.arguments} if call.arguments else call.name


def calls_made(value: Any) -> list[dict[str, Any]]:
    fields = ({"name": call.name, "arguments": call.arguments, "result": call.result} for call in _calls(value))
    return [{key: item for key, item in call.items() if item is not None} for call in fields]


def _calls(value: Any) -> list[ToolCall]:
    return [read_call(_usual_call(call)) for call in as_list(value, "|")]


def _usual_call(call: Any) -> Any:
    """Inspect has its own name for the tool."""
    if isinstance(call, dict) and isinstance(call.get("function"), str):
        return call | {"name": call["function"], "function": None}
    return call


def _usual_message(message: dict[str, Any]) -> dict[str, Any]:
    # OpenAI evals writes its few-shot examples as system messages with these names.
    if message.get("name") in ("example_user", "example_assistant"):
        return message | {"role": message["name"].removeprefix("example_")}
    if calls := message.get("tools_called") or message.get("toolsCalled") or message.get("tool_calls"):
        usual = [_usual_call(call) for call in as_list(calls)]
        return message | {"tools_called": None, "toolsCalled": None, "tool_calls": usual}
    return message


def _has_media(message: Any) -> bool:
    blocks = message.get("content") if isinstance(message, dict) else None
    kinds = (str(block.get("type")) for block in blocks if isinstance(block, dict)) if isinstance(blocks, list) else ()
    return any(medium in kind for kind in kinds for medium in _MEDIA)


def object_in(value: Any) -> dict[str, Any] | None:
    """The object, if the value is an object or one written as text."""
    with suppress(ValueError):
        if isinstance(value, dict) or (isinstance(value, str) and value.lstrip().startswith("{")):
            return as_object(value)
    return None


def read_question(draft: CaseDraft, column: str, value: Any) -> None:
    if messages := messages_in(value):
        read_chat(draft, column, messages)
    elif isinstance(value, dict):
        read_inputs(draft, column, value)
    else:
        draft.carry(column, "inputs.question", value)


def read_inputs(draft: CaseDraft, column: str, value: Any, truth: Callable[[str], str | None] = truth_field) -> None:
    """An object of inputs. They keep their names, which are the ones that the user's own code reads."""
    if (fields := object_in(value)) is None:
        read_question(draft, column, value)
        return
    for name, item in fields.items():
        source = f"{column}.{name}"
        if item is None:
            continue
        if field := truth(name):
            _expect(draft, source, name, field, item)
        elif name in QUESTIONS and (messages := messages_in(item)):
            read_chat(draft, source, messages)
        else:
            draft.carry(source, f"inputs.{name.replace('.', '_')}", item)


def read_mixed(draft: CaseDraft, column: str, value: Any) -> None:
    """An object that holds both the inputs and the truth."""
    read_inputs(draft, column, value, likely_truth_field)


def read_truth(draft: CaseDraft, column: str, value: Any) -> None:
    """The right output: a text, the assistant's messages, or an object of fields."""
    fields = object_in(value)
    if messages := [fields] if is_message(fields) else messages_in(value):
        transcript = transcript_from(messages)
        if transcript.answer:
            draft.carry(column, "expected.answer", transcript.answer)
        if transcript.calls:
            draft.carry(column, "expected.trajectory", [as_expected(call) for call in transcript.calls])
    elif fields is None:
        draft.carry(column, "expected.answer", value)
    else:
        for name, item in fields.items():
            if item is not None:
                _expect(draft, f"{column}.{name}", name, expected_field(name), item)


def _expect(draft: CaseDraft, source: str, name: str, field: str, value: Any) -> None:
    if is_message(value) or (isinstance(value, list) and messages_in(value)):
        read_truth(draft, source, value)
    elif field in ("trajectory", "tool_calls", "tools", "tool_use"):
        draft.carry(source, "expected.trajectory", expected_calls(value))
    else:
        key = name if draft.has(f"expected.{field}") else field
        draft.carry(source, f"expected.{key.replace('.', '_')}", value)


def read_answer(draft: CaseDraft, column: str, value: Any) -> None:
    """Read the expected answer. In a ragas conversation, `reference` is the goal to reach rather than a reply."""
    if column == "reference" and draft.has("conversation"):
        read_outcome(draft, column, value)
    elif isinstance(value, dict):
        read_truth(draft, column, value)
    else:
        draft.carry(column, "expected.answer", value)


def read_answers(draft: CaseDraft, column: str, value: Any) -> None:
    answers = [value]
    with suppress(ValueError):
        answers = as_list(value)
    if answers:
        draft.carry(column, "expected.answer", answers[0])
    if len(answers) > 1 or (answers and column == "ideal"):
        draft.carry(column, "expected.acceptable", answers)


def read_outcome(draft: CaseDraft, column: str, value: Any) -> None:
    add_criteria(draft, column, [f"The conversation reaches this outcome: {value}"])


def read_expectations(draft: CaseDraft, column: str, value: Any) -> None:
    given = as_object(value)
    must = [f"It must do this: {rule}" for rule in as_list(given.get("must") or [])]
    must_not = [f"It must not do this: {rule}" for rule in as_list(given.get("must_not") or [])]
    add_criteria(draft, column, must + must_not)


def add_criteria(draft: CaseDraft, column: str, criteria: list[str]) -> None:
    if criteria:
        earlier = [draft.row["expected"].pop("rubric")] if draft.has("expected.rubric") else []
        draft.carry(column, "expected.rubric", "\n".join([*earlier, *criteria]))


def read_contexts(draft: CaseDraft, column: str, value: Any) -> None:
    if contexts := _contexts(draft, column, value):
        draft.carry(column, "expected.contexts", contexts)


def read_retrieved(draft: CaseDraft, column: str, value: Any) -> None:
    contexts, ids = _contexts(draft, column, value), as_list(draft.source.get("retrieved_context_ids") or [])
    if len(ids) == len(contexts):
        contexts = [{"id": id, "text": text} for id, text in zip(ids, contexts, strict=True)]
    draft.carry(column, "output.contexts", contexts)


def read_retrieved_ids(draft: CaseDraft, column: str, value: Any) -> None:
    if not draft.source.get("retrieved_contexts"):
        draft.carry(column, "output.contexts", [{"id": id, "text": ""} for id in as_list(value)])


def read_output(draft: CaseDraft, column: str, value: Any) -> None:
    """What a system gave: a text, its messages, or an object of fields."""
    if messages := [value] if is_message(value) else messages_in(value):
        draft.carry(column, "output.messages", transcript_from(messages).as_chat_messages())
    elif isinstance(value, dict):
        for name, item in value.items():
            if name == "messages" or is_message(item):
                read_output(draft, column, item)
            else:
                draft.carry(column, f"output.{name if 'answer' in value else expected_field(name)}", item)
    else:
        draft.carry(column, "output.answer", value)


def read_label(draft: CaseDraft, column: str, value: Any) -> None:
    draft.carry(column, f"labels.{column}", value)


def read_metadata(draft: CaseDraft, column: str, value: Any) -> None:
    labels = object_in(value)
    for key, item in ({column: value} if labels is None else labels).items():
        if item is not None:
            draft.carry(column, f"labels.{key.replace('.', '_')}", item)


def _contexts(draft: CaseDraft, column: str, value: Any) -> list[Any]:
    # DeepEval joins its lists with bars. In anyone else's file a bar is text, such as part of a table.
    is_joined = column == "retrieval_context" or (column == "context" and "input" in map(snake_case, draft.source))
    items = as_list(value, "|" if is_joined else None)
    sourced = (isinstance(item, str) and _SOURCED_CONTEXT.fullmatch(item) for item in items)
    return [found.groupdict() if found else item for item, found in zip(items, sourced, strict=True)]


READERS: dict[str, ColumnReader] = {
    **dict.fromkeys(QUESTIONS, read_question),
    **dict.fromkeys(ANSWERS, read_answer),
    **dict.fromkeys(["ground_truths", "ideal"], read_answers),
    **dict.fromkeys(EXPECTED_CONTEXTS, read_contexts),
    **dict.fromkeys(GIVEN_ANSWERS, read_output),
    **dict.fromkeys(RETRIEVED, read_retrieved),
    **dict.fromkeys(LABELS, read_label),
    **dict.fromkeys(EXPECTED_CALLS, into("expected.trajectory", expected_calls)),
    **dict.fromkeys(["metadata", "additional_metadata", "custom_column_key_values"], read_metadata),
    "expected_outcome": read_outcome,
    "expectations": read_expectations,
    "reference_context_ids": into("expected.context_ids", as_list),
    "retrieved_context_ids": read_retrieved_ids,
    "tools_called": into("output.trajectory", calls_made),
}
