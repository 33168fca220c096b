"""The schemas of messages and their parts, as providers and frameworks write them.

A shape names the keys that are read, and the `notes` that are known to hold neither words nor calls. Any other key is
not understood. Keys are given in snake case, and stand for their camel-case spellings too.
"""

from dataclasses import dataclass

from eco_eval.transcript.messages import Speaker

Keys = tuple[str, ...]
"""Other names for the same thing. The first that has a value is read."""

NAME_KEYS = ("name", "tool", "tool_name")
ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "id")
ARGUMENT_KEYS = ("arguments", "args", "kwargs", "input", "tool_input", "input_parameters", "parameters", "action")
RESULT_KEYS = ("content", "output", "result", "response")
ERROR_KEYS = ("error", "error_text", "is_error", "failed")
STATUS_KEYS = ("status", "outcome", "state")
FAILED_STATUSES = (
    *("error", "failed", "denied", "retried", "skipped", "interrupted", "output-error", "output-denied"),
    *("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED"),
)


def _notes(*groups: str) -> frozenset[str]:
    """Every shape may have the notes that are added here, and keys such as `run_id` and `created_at`."""
    everywhere = (
        "id type part_kind kind index status state outcome metadata timestamp time date extras cache_control signature "
        "prompt_cache_breakpoint provider_name provider_details provider_metadata provider_options provider_data "
        "provider_specific_fields extra_content thought_signature encrypted_value created_by"
    )
    return frozenset(" ".join((everywhere, *groups)).split())


@dataclass(frozen=True)
class Text:
    """Words of the message's speaker."""

    keys: Keys = ("text", "content", "refusal", "transcript")
    notes: frozenset[str] = _notes("annotations citations logprobs parsed parsed_output phase")
    speaker: Speaker | None = None
    """Set if these words are another's."""


@dataclass(frozen=True)
class Call:
    """A call of a tool, perhaps with its result."""

    name: str = ""
    """Set if the part's type names the tool."""
    arguments: Keys = ARGUMENT_KEYS
    result: Keys = RESULT_KEYS
    notes: frozenset[str] = _notes(
        "caller namespace server_label server_name toolset_name description reasoning parsed_arguments",
        "tool_kind tool_type ui_visibility title tool_metadata call_provider_metadata result_provider_metadata",
        "approval raw_input input_encoding execution partial_json",
    )
    is_hosted: bool = False
    """Whether it is a provider's own tool. Each has keys of its own, which serve as its arguments."""
    is_request: bool = False
    """Whether it waits for a person's approval, and so has done nothing yet."""


@dataclass(frozen=True)
class Result:
    """What a tool returned."""

    keys: Keys = (*RESULT_KEYS, "tools", "server_tool_call_response")
    notes: frozenset[str] = _notes(
        "role caller namespace toolset_name execution acknowledged_safety_checks scheduling parts tool_type",
        "tool_kind ui_visibility retry answered_by artifact response_metadata additional_kwargs function",
    )
    is_failure: bool = False


@dataclass(frozen=True)
class Aside:
    """Neither words for the user nor a call: reasoning, a picture, a source or a setting."""

    notes: frozenset[str]


@dataclass(frozen=True)
class Wrapper:
    """Holds other parts under one key."""

    key: str
    notes: frozenset[str] = _notes("citations")


@dataclass(frozen=True)
class Step:
    """Begins a further reply of the model within one message."""

    notes: frozenset[str] = _notes()


Shape = Text | Call | Result | Aside | Wrapper | Step

SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(["system", "developer", "SystemMessageChunk"], "system"),
    **dict.fromkeys(["user", "human", "request", "HumanMessageChunk"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "response", "AIMessageChunk"], "assistant"),
}
TOOL_ROLES = ("tool", "function", "ToolMessageChunk")
CONTENT_KEYS = ("parts", "content", "text", "refusal")
CALL_LISTS = ("tool_calls", "invalid_tool_calls", "function_call", "tool_invocations")
LIFTED_KEYS = frozenset((*CALL_LISTS, "refusal", "audio"))
MESSAGE_NOTES = _notes(
    "role name author sender agent model usage finish_reason",
    "annotations parsed phase reasoning reasoning_content reasoning_details",  # OpenAI, and servers that speak like it
    "thinking thinking_blocks images tool_plan citations",  # Ollama, LiteLLM and Cohere
    "stop_reason stop_sequence stop_details container",  # Anthropic
    "context_management diagnostics input_transformations",
    "response_metadata usage_metadata tool_call_chunks chunk_position additional_kwargs",  # LangChain
    "instructions model_name provider_url pricing_provider canonical_system vendor_details",  # Pydantic AI
    "duration workspace_ref history_digest failed_attempts",
    "experimental_attachments",  # Vercel
    "source retrieval_context",  # Inspect and DeepEval
)

TEXT, CALL, RESULT = Text(), Call(), Result()
AUDIO = Text(notes=_notes("data"))
_REASONING = Aside(_notes("role text content summary thinking reasoning reasoning_content data encrypted_content"))
_MEDIA = Aside(
    _notes(
        "source url uri data base64 content text title context filename mime_type media_type modality detail citations",
        "image image_url input_audio file file_data file_url transformations source_type identifier vendor_metadata",
    )
)


def _aside(notes: str = "") -> Aside:
    return Aside(_notes(notes))


TYPED_PARTS: dict[str, Shape] = {
    # Several vendors
    "text": TEXT,
    "refusal": TEXT,
    **dict.fromkeys(["reasoning", "thinking", "redacted_thinking", "reasoning_content"], _REASONING),
    **dict.fromkeys(["image", "audio", "video", "file", "document"], _MEDIA),
    "compaction": _aside("content encrypted_content tool_changes own_model"),
    "tool_call": CALL,
    "tool-call": CALL,
    # OpenAI. Its hosted tools are found by their endings, in `shape_of`.
    **dict.fromkeys(["input_text", "output_text"], TEXT),
    **dict.fromkeys(["image_url", "input_audio", "input_image", "input_file"], _MEDIA),
    **dict.fromkeys(["function_call", "custom_tool_call", "mcp_call", "hosted_tool_call"], CALL),
    **dict.fromkeys(["program_output", "tool_search_output", "function_call_result"], RESULT),
    "program": Call("program", is_hosted=True),
    "mcp_approval_request": Call(is_request=True),
    "mcp_approval_response": _aside("reason"),
    "mcp_list_tools": _aside("server_label tools error"),
    "additional_tools": _aside("role tools"),
    "configuration_update": _aside("reasoning text tools"),
    "reasoning_deadline": _aside("deadline reason"),
    **dict.fromkeys(["item_reference", "compaction_trigger", "current_time_reminder"], _aside()),
    # Anthropic
    **dict.fromkeys(["tool_use", "server_tool_use", "mcp_tool_use"], CALL),
    **dict.fromkeys(["search_result", "container_upload"], _MEDIA),
    **dict.fromkeys(["tool_addition", "tool_removal"], _aside("tool")),
    "mcp_tool_listing": _aside("mcp_server_name tools"),
    "fallback": _aside("from from_ to trigger"),
    # LangChain
    **dict.fromkeys(["invalid_tool_call", "tool_call_chunk", "server_tool_call_chunk"], CALL),
    "server_tool_call": Call(arguments=("args", "server_tool_call")),
    "text-plain": _MEDIA,
    "non_standard": Wrapper("value"),
    # Pydantic AI
    "user-prompt": TEXT,
    "system-prompt": Text(notes=_notes("dynamic_ref scope"), speaker="system"),
    "speech": Text(notes=_notes("speaker audio timestamps")),
    "builtin-tool-call": CALL,
    **dict.fromkeys(["tool-return", "builtin-tool-return"], RESULT),
    "retry-prompt": Result(is_failure=True),
    "retry-feedback": _aside("content retry"),
    "tool-availability-delta": _aside("tools_added tools_removed _private_tools"),
    "capability-load-delta": _aside("loaded unloaded reloadable _prepared_tools"),
    "capability": _aside("source scope rendering compaction_survival content"),
    "model-settings-delta": _aside("settings top_level"),
    "instruction-delta": _aside("content base_hash source"),
    "instruction-baseline": _aside("instructions"),
    # Vercel's AI SDK. Its `tool-NAME` and `data-NAME` are in `shape_of`.
    "dynamic-tool": CALL,
    "tool-result": RESULT,
    "tool-invocation": Wrapper("tool_invocation"),
    "step-start": Step(),
    **dict.fromkeys(["source", "source-url", "source-document"], _MEDIA),
    **dict.fromkeys(["tool-approval-request", "tool-approval-response"], _aside("reason input_schema_input")),
    # AG-UI
    "activity": _aside("role activity_type content"),
    "binary": _MEDIA,
    # OpenTelemetry
    **dict.fromkeys(["tool_call_response", "server_tool_call_response"], RESULT),
    **dict.fromkeys(["blob", "uri"], _MEDIA),
}

# Bedrock and Gemini give a part no type. The key that it is under says what it is.
KEYED_PARTS: dict[str, Shape] = {
    **dict.fromkeys(["tool_use", "function_call", "tool_call"], CALL),
    **dict.fromkeys(["tool_result", "function_response", "tool_response", "code_execution_result"], RESULT),
    "executable_code": Call("code_execution", is_hosted=True),
    "citations_content": Wrapper("content"),
    "guard_content": Wrapper("text", _notes("image")),
}
UNTYPED_TEXT = Text(
    notes=_notes(
        "image document video audio cache_point reasoning_content search_result tool_addition tool_removal qualifiers",
        "inline_data file_data media_resolution media_processing audio_transcription part_metadata video_metadata",
        "speech_metadata document_metadata spreadsheet_metadata audio_metadata image_metadata",
    )
)
_HOSTED_RESULT = ("results", "outputs", *RESULT_KEYS)
_DATA = _aside("data")


def shape_of(kind: str) -> Shape | None:
    """The shape of a part or a Responses item of this type."""
    if shape := TYPED_PARTS.get(kind):
        return shape
    # Vercel's types end in a name of the user's own, such as `transfer_call`, so they are tried first.
    if kind.startswith("tool-"):
        return Call(kind.removeprefix("tool-"))
    if kind.startswith("data-"):
        return _DATA
    if kind.endswith(("tool_result", "_call_output")):
        return RESULT
    if kind.endswith("_call"):
        return Call(kind.removesuffix("_call"), ("arguments", "action", "operation"), _HOSTED_RESULT, is_hosted=True)
    return None
