"""An answer that is being put together from a stream's events."""

from dataclasses import dataclass, field
from typing import Any

from eco_eval.files.lookup import as_text
from eco_eval.providers.failures import check_stop_reason
from eco_eval.providers.messages import RequestedCall
from eco_eval.providers.usage import read_tokens


@dataclass
class Assembly:
    """Text, tool calls and usage so far. An agent's stream may hold several replies of its model, called steps."""

    texts: list[str] = field(default_factory=list)
    calls: list[RequestedCall] = field(default_factory=list)
    whole_messages: list[Any] = field(default_factory=list)
    """Messages that the stream repeats in one piece, with the tools' results."""
    model: str | None = None
    first_token: float | None = None
    is_open: bool = False
    """Whether a step has begun and has not said that it is over."""
    _steps: list[dict[str, Any]] = field(default_factory=list)
    _calls_by_index: dict[Any, RequestedCall] = field(default_factory=dict)

    @property
    def has_begun(self) -> bool:
        return bool(self.texts or self.calls)

    def begin(self) -> None:
        if not self.is_open:
            self.is_open, self._calls_by_index = True, {}
            self._steps.append({})

    def end(self, reason: object = None) -> None:
        check_stop_reason(reason)
        self.is_open = False

    def write(self, text: Any) -> None:
        """Add text, which may be a list of parts."""
        if isinstance(text, list):
            for part in text:
                self.write(part if isinstance(part, str) else part.get("text"))
        elif text:
            self.texts.append(as_text(text))

    def call(self, index: Any, id: str | None, name: str | None, arguments: Any) -> None:
        """Begin a tool call, or add to the arguments of the one at this index."""
        known = self._calls_by_index.get(index)
        if name and (known is None or index is None or (id and id != known.id)):
            known = self._calls_by_index[index] = RequestedCall(id or f"call_{len(self.calls)}", name, "")
            self.calls.append(known)
        if known and arguments:
            known.arguments += as_text(arguments)

    def count(self, usage: dict[str, Any] | None) -> None:
        """Set this step's tokens. Some servers send the running total with every event, and some a part of it."""
        if usage:
            self._steps = self._steps or [{}]
            self._steps[-1] |= {name: count for name, count in usage.items() if count}

    def usage(self) -> dict[str, Any]:
        steps = [read_tokens(step) for step in self._steps if step]
        totals: dict[str, Any] = {
            "input_tokens": sum(step.input for step in steps),
            "output_tokens": sum(step.output for step in steps),
            "cached_tokens": sum(step.cached for step in steps),
            "cache_write_tokens": sum(step.cache_written for step in steps),
            "cost": all(step.cost for step in steps) and sum(step.cost or 0 for step in steps),
            "model": self.model,
        }
        return {name: total for name, total in totals.items() if total}
