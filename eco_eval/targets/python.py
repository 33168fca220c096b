"""A Python function of the user's."""

import inspect
from typing import Any

from pydantic import Field

from eco_eval.errors import BadInput
from eco_eval.providers.session import Session
from eco_eval.targets.base import Context, Target, Timed
from eco_eval.workers import REFERENCE
from eco_eval.workers.calls import Call, Done, Function

ROOM_WHEN_INSTANT = 1024


class PythonTarget(Target):
    """`f(inputs)` or `f(inputs, context)`, sync or async, returning a dict."""

    python: str = Field(pattern=REFERENCE)
    """module:function"""

    @property
    def is_local(self) -> bool:
        return True

    def start(self, session: Session) -> None:
        function = session.function(self.python)
        function.submit([Call(function, "parameters", [], lambda *_: None)])

    def connect(self, session: Session) -> "_Calls":
        function = session.function(self.python)
        parameters = list(function.signature.parameters.values())
        # In `f(inputs, top_k=3)` the second parameter has a default, and is not meant for the context.
        wants_context = len(parameters) > 1 and (
            parameters[1].default in (inspect.Parameter.empty, None) or parameters[1].name == "context"
        )
        try:
            function.signature.bind(*[None] * (1 + wants_context))
        except TypeError:
            raise BadInput(f"{self.python}{function.signature} should take (inputs) or (inputs, context)") from None
        return _Calls(function, wants_context)


class _Calls:
    """Makes one call and waits for it, or starts many at once."""

    def __init__(self, function: Function, wants_context: bool) -> None:
        self._function, self._wants_context = function, wants_context

    def __call__(self, inputs: dict[str, Any], context: Context) -> Timed:
        call = self._call(inputs, context, lambda *_: None)
        if context.conversation:
            call.turn_before, context.conversation.kept["turn"] = context.conversation.kept.get("turn"), call
        return Timed(*self._function.wait_for(call))

    @property
    def room(self) -> int:
        return self._function.pace.room(self._function.width, ROOM_WHEN_INSTANT)

    def submit(self, calls: list[tuple[dict[str, Any], Context, Done]]) -> None:
        self._function.submit([self._call(*call) for call in calls])

    def _call(self, inputs: dict[str, Any], context: Context, done: Done) -> Call:
        return Call(self._function, "target", [inputs, context.for_worker() if self._wants_context else None], done)
