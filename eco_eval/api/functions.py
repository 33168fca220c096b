"""Evaluates a Python function directly. It needs no folder and stores nothing."""

import asyncio
import json
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from eco_eval.api.outcome import Outcome
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.gate import evaluation
from eco_eval.gate.baseline_file import fit_for_a_baseline, pack, stored_baseline, unpack
from eco_eval.gate.decision import Finding, decide
from eco_eval.gate.evidence import Baseline, Champion
from eco_eval.gate.runs import RunOptions
from eco_eval.golden.read import given_cases
from eco_eval.messages import Message
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.results import Results
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.memory import MemoryStore
from eco_eval.workers.given import GivenCode, background_loop, reference_for
from eco_eval.workers.interpreter import OWN
from eco_eval.workers.worker import Loop

MetricLike = str | Mapping[str, Any] | Callable[..., Any]


def evaluate(
    function: Callable[..., Any],
    cases: Any,
    metrics: MetricLike | Iterable[MetricLike],
    *,
    serving: Mapping[str, Any] | None = None,
    name: str = "evaluation",
    baseline: Outcome | None = None,
    **settings: Any,
) -> Outcome:
    """Run `function(inputs)` or `function(inputs, context)` on the cases, and give the scorecard and the decision.

    `cases` are dicts, a DataFrame or a file. A metric is a scorer's name, a dict of its options, or a function.
    `settings` are the keys of an `evaluation` block, such as `replicates`, `thresholds` and `judge`.
    `baseline` is an earlier result that this one may not be worse than.
    """
    return _evaluate(background_loop(), threading.Event(), function, cases, metrics, serving, name, baseline, settings)


async def evaluate_async(
    function: Callable[..., Any],
    cases: Any,
    metrics: MetricLike | Iterable[MetricLike],
    *,
    serving: Mapping[str, Any] | None = None,
    name: str = "evaluation",
    baseline: Outcome | None = None,
    **settings: Any,
) -> Outcome:
    """`evaluate`, with async functions on the caller's own event loop, so that they can use its clients."""
    loop, cancelled = Loop(asyncio.get_running_loop()), threading.Event()
    try:
        return await asyncio.to_thread(
            _evaluate, loop, cancelled, function, cases, metrics, serving, name, baseline, settings
        )
    finally:
        cancelled.set()


def _evaluate(
    loop: Loop,
    cancelled: threading.Event,
    function: Callable[..., Any],
    cases: Any,
    metrics: MetricLike | Iterable[MetricLike],
    serving: Mapping[str, Any] | None,
    name: str,
    baseline: Outcome | None,
    settings: dict[str, Any],
) -> Outcome:
    if not callable(function):
        raise BadInput(f"evaluate() takes a function first, and was given a {type(function).__name__}.")
    golden, store, given = given_cases(cases), MemoryStore(), dict[str, Callable[..., Any]]()
    listed = [metrics] if isinstance(metrics, str | Mapping) or callable(metrics) else list(metrics)
    target = {"python": reference_for(function, given), "interpreter": OWN}
    block = {"golden_set": "cases", "metrics": [_entry(metric, given) for metric in listed], **settings}
    config = {"name": name, "target": target, "serving": dict(serving or {}), "evaluation": block}
    with ExitStack() as stack:
        try:
            ecosystem = load_ecosystem(Path.cwd(), json.dumps(config, default=_refuse, ensure_ascii=False))
            code = GivenCode(
                name, ecosystem.code.files, ecosystem.code.interpreter, loop=loop, given=given, cancelled=cancelled
            )
            plan = compile_plan(replace(ecosystem, code=stack.enter_context(code)), read=lambda *_: golden)
            plan.check_target()
            plan.check_judge()
        except BadInput as error:
            raise BadInput(map(_without_a_file, error.messages)) from None
        others = [] if baseline is None else [_as_baseline(plan, store, baseline)]
        try:
            decision = evaluation.evaluate(
                plan, Archive(store, plan.name), Champion(others=lambda: others), RunOptions()
            )
        except CannotMeasure as error:
            decision = decide(plan.settings.gate, [Finding.of(error)])
    return Outcome.of(decision, plan, store)


def _as_baseline(plan: Plan, store: MemoryStore, earlier: Outcome) -> Baseline:
    if not isinstance(earlier, Outcome) or not isinstance(results := earlier.results, Results):
        raise BadInput("baseline should be the result of an earlier evaluate() that measured something.")
    packed = pack(results.archive, fit_for_a_baseline(plan, earlier))
    found = stored_baseline(plan, store, unpack(plan, store, packed, "baseline"))
    # A function is known only by its name, which an edited one keeps. So it never counts as the same system.
    another = structs.replace(found.scorecard.evaluated, system="")
    return found._replace(scorecard=structs.replace(found.scorecard, evaluated=another))


def _without_a_file(fault: Message) -> Message | str:
    """The config was never a file, and its `evaluation` block was given as keywords."""
    if "key" not in fault.fields:
        return fault
    return ": ".join(filter(None, [fault.fields["key"].removeprefix("evaluation."), fault.fields["without_key"]]))


def _entry(metric: MetricLike, given: dict[str, Callable[..., Any]]) -> dict[str, Any]:
    """The metric as an entry of `metrics` in a config."""
    entry: dict[str, Any] = dict(metric) if isinstance(metric, Mapping) else {"scorer": metric}
    for key in ("scorer", "python"):
        if callable(entry.get(key)):
            reference = reference_for(entry.pop(key), given)
            return {"id": reference.partition(":")[2], "python": reference} | entry
    return entry


def _refuse(value: object) -> object:
    if isinstance(value, Path):
        return str(value)
    raise BadInput(f"A setting holds a {type(value).__name__}. Settings are text, numbers, lists and dicts.")
