"""Runs the tools that a chat model asks for."""

import copy
import inspect
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from pydantic_core import to_json

from eco_eval.errors import BadInput, CallFailed
from eco_eval.event_loop import wait_for
from eco_eval.files.json_difference import holds
from eco_eval.secrets import redact
from eco_eval.spec.validation import suggest
from eco_eval.targets.base import Context
from eco_eval.targets.clock import timed
from eco_eval.transcript import ToolCall
from eco_eval.user_code import load_function

ToolFunction = Callable[[str, dict[str, Any], dict[str, Any]], Any]
"""Takes a tool's name, its arguments and the trial's state."""
LONGEST_ERROR = 1000
CANNED_EXAMPLE = '{"find": "..."}, or [{"name": "find", "arguments": {"order": "A1"}, "result": "..."}]'


class CannedResult(msgspec.Struct, forbid_unknown_fields=True):
    """What a tool gives when it is called with at least these arguments."""

    name: str
    arguments: dict[str, Any] = {}
    result: Any = None
    error: str | None = None


def load_tools(folder: Path, reference: str) -> ToolFunction:
    """The user's function, which may leave out `state`."""
    function = load_function(folder, reference)
    signature = inspect.signature(function)
    for count in (3, 2):
        try:
            signature.bind(*[None] * count)
        except TypeError:
            continue
        return function if count == 3 else lambda name, arguments, _: function(name, arguments)
    raise BadInput(f"{reference}{signature} should take (name, arguments) or (name, arguments, state)")


def canned_results(inputs: dict[str, Any]) -> list[CannedResult]:
    """Raises `CallFailed` if the case's `tool_results` cannot be read."""
    written = inputs.get("tool_results") or []
    if isinstance(written, dict):
        return [CannedResult(name, result=result) for name, result in written.items()]
    try:
        return msgspec.convert(written, list[CannedResult])
    except msgspec.ValidationError as error:
        raise CallFailed(f"tool_results cannot be read ({error}). Write {CANNED_EXAMPLE}.") from None


def toolbox_faults(inputs: dict[str, Any], offered: Collection[str], has_function: bool) -> Iterator[str]:
    for canned in canned_results(inputs):
        if offered and canned.name not in offered:
            yield f"tool_results has {canned.name}, which is not in serving.tools. {suggest(canned.name, offered)}"
    if has_function and not isinstance(inputs.get("state", {}), dict):
        yield "inputs.state is what the tools start from, and should be an object."


@dataclass
class Toolbox:
    """The tools of one trial. A canned result comes before the function."""

    function: ToolFunction | None
    canned: list[CannedResult]
    offered: Collection[str]
    """The names that the model was told of."""
    state: dict[str, Any]

    @classmethod
    def of(
        cls, function: ToolFunction | None, offered: Collection[str], inputs: dict[str, Any], context: Context
    ) -> "Toolbox | None":
        """None if there is nothing to run tools with. The state starts afresh, and lasts for a conversation."""
        if not (function or "tool_results" in inputs):
            return None
        state = copy.deepcopy(inputs.get("state", {})) if function else {}
        toolbox = cls(function, canned_results(inputs), offered, state)
        return context.conversation.kept.setdefault("toolbox", toolbox) if context.conversation else toolbox

    def run(self, call: ToolCall) -> None:
        """Give the call its result. Whatever goes wrong is a result too, which the model may recover from."""
        with timed():
            try:
                call.result = _as_result(self._result(call))
            except (Exception, SystemExit) as error:
                text = str(error) if isinstance(error, CallFailed) else f"{type(error).__name__}: {error}"
                call.result, call.failed = f"Error: {redact(text)[:LONGEST_ERROR]}", True

    def _result(self, call: ToolCall) -> Any:
        if self.offered and call.name not in self.offered:
            raise CallFailed(f"there is no tool called {call.name}. The tools are: {', '.join(self.offered)}")
        if call.fault:
            raise CallFailed(call.fault)
        arguments = call.arguments or {}
        for canned in self.canned:
            if canned.name == call.name and holds(arguments, canned.arguments):
                if canned.error is not None:
                    raise CallFailed(canned.error)
                return canned.result
        if self.function is None:
            raise CallFailed(f"{call.name} has no result for these arguments")
        result = self.function(call.name, copy.deepcopy(arguments), self.state)
        return wait_for(result) if inspect.isawaitable(result) else result


def _as_result(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value, fallback=str).decode()
