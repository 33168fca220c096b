"""A Python function in the ecosystem's folder."""

import inspect
from typing import Any, ClassVar

from pydantic import Field

from eco_eval.errors import BadInput
from eco_eval.providers.session import Session
from eco_eval.targets.base import Call, Context, Target
from eco_eval.user_code import REFERENCE, load_function


class PythonTarget(Target):
    """`f(inputs)` or `f(inputs, context)`, sync or async, returning a dict."""

    python: str = Field(pattern=REFERENCE)
    """module:function"""

    keeps_time: ClassVar[bool] = False

    def connect(self, session: Session) -> Call:
        function = load_function(session.folder, self.python)
        signature = inspect.signature(function)
        parameters = list(signature.parameters.values())
        # In `f(inputs, top_k=3)` the second parameter has a default, and is not meant for the context.
        wants_context = len(parameters) > 1 and (
            parameters[1].default in (inspect.Parameter.empty, None) or parameters[1].name == "context"
        )
        try:
            signature.bind(*[None] * (1 + wants_context))
        except TypeError:
            raise BadInput(f"{self.python}{signature} should take (inputs) or (inputs, context)") from None

        def call(inputs: dict[str, Any], context: Context) -> Any:
            return function(inputs, context) if wants_context else function(inputs)

        async def call_async(inputs: dict[str, Any], context: Context) -> Any:
            return await call(inputs, context)

        is_async = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function), type(function).__call__)))
        return call_async if is_async else call
