"""Recognises which tool wrote a file, and knows the columns that are that tool's own."""

from collections.abc import Collection
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

from eco_eval.files.lookup import as_text, lookup
from eco_eval.files.values import as_boolean, as_list, as_number, as_object
from eco_eval.golden.importing.draft import CaseDraft, ColumnReader, into
from eco_eval.golden.importing.named_columns import (
    GIVEN_ANSWERS,
    QUESTIONS,
    RETRIEVED,
    messages_in,
    object_in,
    read_chat,
    read_contexts,
    read_inputs,
    read_label,
    read_metadata,
    read_mixed,
    read_output,
    read_retrieved,
    read_truth,
    transcript_from,
)

COLUMNS = ("outputs", "reference_outputs", "expectedOutput", "target", "scenario", "timestamp", "input_*", "output_*")
"""Those that tell the tools apart, so that a table's header can be found."""
MEASURES: dict[str, ColumnReader] = {
    "abstained": into("output.abstained", as_boolean),
    "latency": into("output.latency", as_number),
    **dict.fromkeys(["cost", "token_cost"], into("output.usage.cost", as_number)),
    "input_token_count": into("output.usage.input_tokens", as_number),
    "output_token_count": into("output.usage.output_tokens", as_number),
    "citations": into("output.citations", as_list),
    "error": into("output.error"),
}
"""What a file of results says about each output, beside the answer."""
_TOKEN_COUNTS = {"input_tokens", "output_tokens", "input_token_count", "output_token_count"}


@dataclass(frozen=True)
class OtherTool:
    """Another tool's file format. Its `readers`, keyed by column name in snake case, replace the usual ones."""

    name: str | None = None
    readers: dict[str, ColumnReader] = field(default_factory=dict)
    bookkeeping: tuple[str, ...] = ()
    """Columns that say nothing about the test."""
    repeats_rows: bool = False
    """Whether rows with one id are tries of one case."""


def tool_of(columns: Collection[str]) -> OtherTool:
    """The tool that writes these columns, which are in snake case."""
    has = set(columns)
    if has & {"item", "datasource_item"}:
        return _OPENAI_API
    if "inputs" in has and has & {"reference_outputs", "run_type"}:
        return _LANGSMITH_RESULTS
    if has >= {"inputs", "outputs"}:
        return _LANGSMITH
    prefixed = {name for name in has - _TOKEN_COUNTS if name.startswith(("input_", "output_", "metadata_"))}
    if {name.partition("_")[0] for name in prefixed} >= {"input", "output"} and has.isdisjoint(QUESTIONS):
        return OtherTool("LangSmith", dict.fromkeys(prefixed, _read_prefixed), _RECORD_KEEPING)
    if has >= {"input", "expected_output"} and has & {"dataset_id", "dataset_name", "source_trace_id", "status"}:
        return _LANGFUSE
    if has >= {"input", "target"}:
        return _INSPECT_LOG if "epoch" in has else _INSPECT
    if "scenario" in has and has & {"turns", "expected_outcome", "user_description"} and "input" not in has:
        return _DEEPEVAL_CONVERSATIONS
    if has >= {"query", "timestamp"}:
        return RECORDER
    return OtherTool(readers=_readers_of_results(has))


def _readers_of_results(columns: set[str]) -> dict[str, ColumnReader]:
    """Some columns are a system's output only beside certain others."""
    readers = dict(MEASURES) if columns.intersection(GIVEN_ANSWERS) else {}
    if readers and columns.isdisjoint(RETRIEVED):
        readers["context"] = _read_given_context
    if len(columns.intersection([*QUESTIONS, "query"])) > 1:
        readers["messages"] = _read_logged_messages
    return readers


def _read_given_context(draft: CaseDraft, column: str, value: Any) -> None:
    """Beside an answer, and with no other column of retrieved text, `context` is what the system was given."""
    if "actual_output" in draft.source:
        read_contexts(draft, column, value)  # in DeepEval it is the truth as well
    if draft.keeps_output or "actual_output" not in draft.source:
        read_retrieved(draft, column, value)


def _read_prefixed(draft: CaseDraft, column: str, value: Any) -> None:
    """LangSmith's CSV has a column for each field, such as `input_question` and `output_answer`."""
    side, _, name = column.partition("_")
    read = {"input": read_inputs, "output": read_truth, "metadata": read_metadata}[side]
    read(draft, side, {name: object_in(value) or messages_in(value) or value})


def _read_run_output(draft: CaseDraft, column: str, value: Any) -> None:
    read_output(draft, column, object_in(value) or value)


def _read_sample(draft: CaseDraft, column: str, value: Any) -> None:
    sample = as_object(value)
    if given := sample.get("output") or sample.get("output_text"):
        read_output(draft, column, given)


def _read_choices(draft: CaseDraft, column: str, value: Any) -> None:
    """The target of such a sample is a letter, so the system must be told which letter each choice has."""
    choices = as_list(value, "," if "," in as_text(value) else " ")
    draft.carry(column, "inputs.choices", dict(zip(ascii_uppercase, choices, strict=False)))
    draft.account.habits.add("equals")


def _read_logged_messages(draft: CaseDraft, column: str, value: Any) -> None:
    draft.carry(column, "output.messages", transcript_from(as_list(value)).as_chat_messages())


def _read_turns(draft: CaseDraft, column: str, value: Any) -> None:
    if not (messages := messages_in(value)):
        raise ValueError('should be a list of messages, like [{"role": "user", "content": "Hi"}].')
    said = transcript_from(messages).messages
    if said[-1].role == "assistant" and any(message.role == "user" for message in said):
        read_chat(draft, column, messages)
    elif users := [{"user": message.text} for message in said if message.role == "user"]:
        draft.carry(column, "conversation.turns", users)
    else:
        draft.carry(column, "inputs.history", transcript_from(messages).as_history())


def _read_scenario(draft: CaseDraft, column: str, value: Any) -> None:
    """A recorded conversation is over, so no simulated user may take it further."""
    turns = messages_in(draft.source.get("turns")) or []
    is_replayed = draft.keeps_output and len(turns) > 1 and transcript_from(turns).messages[-1].role == "assistant"
    draft.carry(column, "labels.scenario" if is_replayed else "conversation.goal", value)


def _read_persona(draft: CaseDraft, column: str, value: Any) -> None:
    if column == "persona" and draft.source.get("user_description"):
        return  # DeepEval writes the same text to both
    persona = as_text((object_in(value) or {}).get("characteristics", value))
    draft.carry(column, "conversation.persona" if draft.has("conversation.goal") else "labels.persona", persona)


_RECORD_KEEPING = ("dataset_id", "dataset_name", "created_at", "modified_at", "updated_at", "source_run_id")
_LANGSMITH = OtherTool(
    "LangSmith", {"inputs": read_inputs, "outputs": read_truth, "split": read_label}, _RECORD_KEEPING
)
_LANGSMITH_RESULTS = OtherTool(
    "LangSmith",
    {"inputs": read_inputs, "reference_outputs": read_truth, "outputs": _read_run_output, **MEASURES},
    (*_RECORD_KEEPING, "run", "run_type", "status", "tokens"),
)
_LANGFUSE = OtherTool(
    "Langfuse",
    {"input": read_inputs, "expected_output": read_truth},
    (*_RECORD_KEEPING, "status", "project_id", "source_trace_id", "source_observation_id", "html_source_path"),
)
_OPENAI_API = OtherTool(
    "the OpenAI Evals API",
    {"item": read_mixed, "datasource_item": read_mixed, "sample": _read_sample},
    ("object", "created_at", "datasource_item_id", "eval_id", "run_id", "results", "status"),
)
_INSPECT = OtherTool(
    "Inspect", {"target": into("expected.answer"), "choices": _read_choices, "description": read_label}
)
_INSPECT_LOG = OtherTool(
    "Inspect",
    {
        **_INSPECT.readers,
        "messages": _read_logged_messages,
        "output": into("output.answer", lambda output: as_text(lookup(output, "completion"))),
        "total_time": MEASURES["latency"],
        "error": into("output.error", lambda error: as_text(lookup(error, "message"))),
    },
    (
        *("epoch", "scores", "store", "events", "events_data", "model_usage", "role_usage", "started_at"),
        *("completed_at", "working_time", "uuid", "error_retries", "attachments", "turn_count"),
    ),
    repeats_rows=True,
)
_DEEPEVAL_CONVERSATIONS = OtherTool(
    "DeepEval",
    {"scenario": _read_scenario, "turns": _read_turns, "user_description": _read_persona, "persona": _read_persona},
)
RECORDER = OtherTool(
    "the Recorder",
    {
        **MEASURES,
        **dict.fromkeys(["feedback", "flags", "release"], read_label),
        "query": into("inputs.question"),
        "inputs": read_inputs,
        "messages": _read_logged_messages,
        "trajectory": into("output.trajectory", as_list),
        "context": read_retrieved,
        "outputs": _read_run_output,
        "lane": into("output.lane"),
        "confidence": into("output.confidence", as_number),
        "retrieval_score": into("output.retrieval_score", as_number),
    },
    ("timestamp", "embedding", "embedding_model"),
)
