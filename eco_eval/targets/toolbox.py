"""Runs the tools that a chat model asks for."""

import copy
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from eco_eval.errors import BadInput, CallFailed
from eco_eval.files.json_value import holds
from eco_eval.providers.session import Session
from eco_eval.secrets import redact
from eco_eval.spec.validation import suggest
from eco_eval.targets.base import Context
from eco_eval.transcript import ToolCall

ToolFunction = Callable[[str, dict[str, Any], dict[str, Any]], Any]
"""Takes a tool's name, its arguments and the trial's state."""
LONGEST_ERROR = 1000
CANNED_EXAMPLE = '{"find": "..."}, or [{"name": "find", "arguments": {"order": "A1"}, "result": "..."}]'


class ToolFailed(Exception):
    """The model is told of it, and may recover."""


class CannedResult(msgspec.Struct, forbid_unknown_fields=True):
    """What a tool gives when it is called with at least these arguments."""

    name: str
    arguments: dict[str, Any] = {}
    result: Any = None
    error: str | None = None


def load_tools(session: Session, reference: str) -> ToolFunction:
    """The user's function, which may leave out `state`. If it hangs or its worker dies, the whole call has failed."""
    function = session.function(reference)

    def run(name: str, arguments: dict[str, Any], *state: dict[str, Any]) -> Any:
        outcome = function("tool", name, arguments, *state)
        for before, after in zip(state, outcome["state"], strict=True):
            before.clear()
            before.update(after)
        if "error" in outcome:
            raise ToolFailed(outcome["error"])
        return outcome["result"]

    for count in (3, 2):
        with suppress(TypeError):
            function.signature.bind(*[None] * count)
            return run if count == 3 else lambda name, arguments, _: run(name, arguments)
    raise BadInput(f"{reference}{function.signature} should take (name, arguments) or (name, arguments, state)")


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
        """Give the call its result. An error is a result too."""
        try:
            result = self._result(call)
            call.result = result if isinstance(result, str) else msgspec.json.encode(result).decode()
        except ToolFailed as error:
            call.result, call.failed = f"Error: {redact(str(error))[:LONGEST_ERROR]}", True

    def _result(self, call: ToolCall) -> Any:
        if self.offered and call.name not in self.offered:
            raise ToolFailed(f"there is no tool called {call.name}. The tools are: {', '.join(self.offered)}")
        if call.fault:
            raise ToolFailed(call.fault)
        arguments = call.arguments or {}
        for canned in self.canned:
            if canned.name == call.name and holds(arguments, canned.arguments):
                if canned.error is not None:
                    raise ToolFailed(canned.error)
                return canned.result
        if self.function is None:
            raise ToolFailed(f"{call.name} has no result for these arguments")
        return self.function(call.name, arguments, self.state)
