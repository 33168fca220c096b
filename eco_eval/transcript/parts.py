"""Takes one part of a message apart by its shape, and says what is left that could hold a tool call."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from eco_eval.files.lookup import as_text
from eco_eval.files.values import shown
from eco_eval.transcript import shapes
from eco_eval.transcript.messages import ToolCall
from eco_eval.transcript.shapes import Call, Keys

_ID_OR_TIME = re.compile(r".*_(ids?|at|time|timestamp)|__\w+__")
_HOLDS_CALLS = re.compile(r"(\w*_)?(tool|function)s?_(call|called|use|used|invocation)s?")
_TYPE_OF_CALL = re.compile(r".*(tool_use|(tool|function|mcp)[_-]call|dynamic-tool)|tool-(?!result|return|approval).+")
_ARGUMENTS_GIVEN = frozenset(shapes.ARGUMENT_KEYS) - {"parameters", "action"}  # a tool's definition has parameters
_NAMING = frozenset((*shapes.NAME_KEYS, "toolName", "type", "part_kind"))
_NUMBERS = (int, float)
_VERCEL_OUTPUTS = ("text", "json", "content", "error-text", "error-json", "execution-denied")


class UnreadableMessages(ValueError):
    """Some of the messages is in no shape that is known. Skipping that could hide a tool call."""


class Part:
    """The keys of a message or a block that have not been read yet."""

    def __init__(self, written: dict[str, Any]) -> None:
        self.written = written
        self._inner_calls: list[tuple[str, str]] = []
        self.left = {key: value for key, value in written.items() if value is not None}
        for key in _in_camel_case(tuple(self.left)):
            # If both spellings have a value, this one is left unread.
            if not self.left.get(snake_case(key)):
                self.left[snake_case(key)] = self.left.pop(key)

    @property
    def kind(self) -> str:
        return as_text(self.left.get("type") or self.left.get("part_kind"))

    def take(self, keys: Keys) -> Any:
        """The value of the first key that has one. An empty value gives way to a later key's."""
        found = None
        for key in keys:
            if key in self.left and (found := self.left.pop(key)):
                break
        return found

    def take_label(self, keys: Keys) -> str:
        """An id or a name. A list or an object in its place is left unread."""
        for key in keys:
            if isinstance(self.left.get(key), str | int) and (found := self.left.pop(key)) != "":
                return str(found)
        return ""

    def take_call(self, shape: Call = shapes.CALL) -> ToolCall:
        for key in ("function", "custom", "tool_use"):
            if isinstance(self.left.get(key), dict):
                self.merge(key)
        is_json = "arguments" in self.left or "args" in self.left
        id, name = self.take_label(shapes.ID_KEYS), self.take_label(shapes.NAME_KEYS)
        if not (name := name or shape.name or self.take_label(("tool_type",))):
            raise UnreadableMessages(f"the tool call {shown(self.written)} has no name")
        arguments = self.take(shape.arguments)
        result, failed = self.take_result(shape.result)
        if shape.is_hosted:
            settings = {key: self.left.pop(key) for key in list(self.left) if key not in shape.notes}
            self._inner_calls += calls_within(settings)
            arguments = settings if arguments is None else arguments
        call = ToolCall.parse(name.strip(), arguments, id)
        if call.fault and not is_json:
            # Some tools, such as OpenAI's custom ones, take free text as their input.
            call = ToolCall(call.name, {"input": arguments}, id)
        call.result, call.failed = result, failed or shape.is_request
        return call

    def take_result(self, keys: Keys) -> tuple[str | None, bool]:
        """A result as text, if there is one, and whether it is flagged as a failure."""
        content, error = self.take(keys), self.take(shapes.ERROR_KEYS)
        failed = bool(error) or any(self.left.get(key) in shapes.FAILED_STATUSES for key in shapes.STATUS_KEYS)
        if not isinstance(content, str | None) or not isinstance(error, str | bool | None):
            # A result is the tool's own data, but that of another agent may show the calls that it made.
            self._inner_calls += calls_within([content, error], only_marked=True)
        if isinstance(content, dict):
            kind = as_text(content.get("type"))
            if kind in _VERCEL_OUTPUTS and content.keys() <= {"type", "value", "reason", "providerOptions"}:
                content, failed = content.get("value", content.get("reason", "")), failed or kind.startswith("e")
            elif content.get("error") and "response" in self.written:  # Gemini's way to report a failure
                content, failed = content["error"], True
            failed = failed or kind.endswith("tool_result_error")
        content = error if content in (None, "") and error and not isinstance(error, int) else content
        return None if content is None else _result_text(content), failed

    def merge(self, key: str) -> None:
        """Bring the keys under `key` up a level. What they displace is still searched for calls."""
        inner = Part(self.left.pop(key)).left
        displaced = {name: value for name, value in self.left.items() if value and inner.get(name, value) != value}
        self._inner_calls += calls_within(displaced) if displaced else ()
        self.left |= inner

    def unknown_key(self, notes: frozenset[str]) -> str | None:
        """A key that is left, is no note, and has room for a tool's name. A number or a flag has none."""
        for key, value in self.left.items():
            if value and key not in notes and not isinstance(value, _NUMBERS) and not _ID_OR_TIME.fullmatch(key):
                return next((name for name in self.written if snake_case(name) == key), key)
        return None

    def calls_left(self) -> list[tuple[str, str]]:
        """The name and id of each call in the notes. Some frameworks repeat the message's own calls there."""
        if "name" in self.left and not _ARGUMENTS_GIVEN.isdisjoint(self.left):
            self._inner_calls.append((as_text(self.left["name"]), ""))
        for key, value in self.left.items():
            if value and (not isinstance(value, str) or value[0] in "{["):
                self._inner_calls += calls_within(value, marked=_holds_calls(key))
        return self._inner_calls


@lru_cache(4096)
def snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(key)).lower()


@lru_cache(4096)
def _in_camel_case(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if snake_case(key) != key]


def calls_within(value: Any, *, marked: bool = False, only_marked: bool = False) -> list[tuple[str, str]]:
    """The name and id of everything that looks like a call, at any depth.

    A call is `marked` by its type or by the key that it is under. Without that, it has a name and arguments.
    """
    if isinstance(value, str):
        if value.startswith(("{", "[")):
            with suppress(msgspec.DecodeError, UnicodeError):
                return calls_within(msgspec.json.decode(value), marked=marked, only_marked=only_marked)
        return [(value, "")] if marked and value else []
    if isinstance(value, list):
        return [call for item in value for call in calls_within(item, marked=marked, only_marked=only_marked)]
    if not isinstance(value, dict):
        return []
    found = [] if _NAMING.isdisjoint(value) else _as_call(value, marked, only_marked)
    for key, item in value.items():
        if item and not isinstance(item, _NUMBERS):
            is_marked = _holds_calls(key) or (key == "function" and (marked or "id" in value))
            if is_marked or not isinstance(item, str) or item[0] in "{[":
                found += calls_within(item, marked=is_marked, only_marked=only_marked)
    return found


def _as_call(value: dict[str, Any], marked: bool, only_marked: bool) -> list[tuple[str, str]]:
    part = Part(value)
    kind, name = part.kind, part.take_label(shapes.NAME_KEYS)
    has_arguments = not only_marked and not _ARGUMENTS_GIVEN.isdisjoint(part.left)
    if _TYPE_OF_CALL.fullmatch(kind) or (name and (marked or has_arguments)):
        by_type = shape.name if isinstance(shape := shapes.shape_of(kind), Call) else ""
        return [(name or by_type or kind, part.take_label(shapes.ID_KEYS))]
    return []


@lru_cache(4096)
def _holds_calls(key: str) -> bool:
    return bool(_HOLDS_CALLS.fullmatch(snake_case(key)))


def _result_text(content: Any) -> str:
    """Blocks of text are joined. Any other structure is the tool's own data, and is kept as JSON."""
    blocks = content if isinstance(content, list) else [content] if isinstance(content, dict) else []
    if blocks and all(map(_is_text_block, blocks)) and (blocks is content or "type" in content):
        return "\n".join(as_text(block.get("text", block.get("json"))) for block in blocks)
    return as_text(content)


def _is_text_block(block: Any) -> bool:
    if not isinstance(block, dict):
        return False
    is_text = block.get("type") in ("text", "input_text", "output_text") or "file_id" in block  # as file search gives
    return block.keys() in ({"text"}, {"json"}) or ("text" in block and is_text)
