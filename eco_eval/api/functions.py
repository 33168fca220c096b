"""Evaluates a Python function directly. It needs no folder and stores nothing."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import Any

from eco_eval.api.outcome import Outcome
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.gate import evaluation
from eco_eval.gate.decision import Finding, decide
from eco_eval.gate.evidence import Champion
from eco_eval.golden.given import given_cases
from eco_eval.plan.compile import compile_plan
from eco_eval.results.archive import Archive
from eco_eval.run.runs import RunOptions
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.memory import MemoryStore
from eco_eval.user_code import lent

MetricLike = str | Mapping[str, Any] | Callable[..., Any]


def evaluate(
    function: Callable[..., Any],
    cases: Any,
    metrics: MetricLike | Iterable[MetricLike],
    *,
    serving: Mapping[str, Any] | None = None,
    name: str = "evaluation",
    **settings: Any,
) -> Outcome:
    """Run `function(inputs)` or `function(inputs, context)` on the cases, and give the scorecard and the decision.

    `cases` are dicts, a DataFrame or a file. A metric is a scorer's name, a dict of its options, or a function.
    `settings` are the keys of an `evaluation` block, such as `replicates`, `thresholds` and `judge`.
    """
    if not callable(function):
        raise BadInput(f"evaluate() takes a function first, and was given a {type(function).__name__}.")
    golden, store = given_cases(cases), MemoryStore()
    listed = [metrics] if isinstance(metrics, str | Mapping) or callable(metrics) else list(metrics)
    with ExitStack() as lending:
        block = {"golden_set": "cases", "metrics": [_entry(metric, lending) for metric in listed], **settings}
        target = {"python": lending.enter_context(lent(_answering(function)))}
        config = {"name": name, "target": target, "serving": dict(serving or {}), "evaluation": block}
        try:
            ecosystem = load_ecosystem(Path.cwd(), json.dumps(config, default=_refuse, ensure_ascii=False))
            plan = compile_plan(ecosystem, read=lambda *_: golden)
            plan.check_target()
            plan.check_judge()
        except BadInput as error:
            raise BadInput(
                re.sub(r"^.*ecosystem\.yaml:\d+: (evaluation\.)?", "", each) for each in error.faults
            ) from None
        try:
            decision = evaluation.evaluate(plan, Archive(store, plan.name), Champion(), RunOptions())
        except CannotMeasure as error:
            decision = decide(plan.settings.gate, [Finding("unmeasured", str(error))])
    return Outcome.of(decision, plan, store)


def _entry(metric: MetricLike, lending: ExitStack) -> dict[str, Any]:
    """The metric as an entry of `metrics` in a config."""
    entry: dict[str, Any] = dict(metric) if isinstance(metric, Mapping) else {"scorer": metric}
    for key in ("scorer", "python"):
        if callable(entry.get(key)):
            reference = lending.enter_context(lent(entry.pop(key)))
            return {"id": reference.partition(":")[2], "python": reference} | entry
    return entry


def _answering(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap the function, so that a result that is not a dict becomes `{"answer": result}`."""

    def as_output(result: Any) -> Any:
        return result if isinstance(result, dict) else {"answer": result}

    async def awaited(result: Any) -> Any:
        return as_output(await result)

    @wraps(function)
    def answer(*arguments: Any) -> Any:
        result = function(*arguments)
        return result if type(result) is dict else awaited(result) if inspect.isawaitable(result) else as_output(result)

    @wraps(function)
    async def answer_later(*arguments: Any) -> Any:
        return await answer(*arguments)

    return answer_later if any(map(inspect.iscoroutinefunction, (function, type(function).__call__))) else answer


def _refuse(value: object) -> object:
    if isinstance(value, Path):
        return str(value)
    raise BadInput(f"A setting holds a {type(value).__name__}. Settings are text, numbers, lists and dicts.")
