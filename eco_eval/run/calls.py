"""Calls the target, and turns whatever it does into an `Trial`."""

import inspect
import json
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from eco_eval.errors import CallFailed
from eco_eval.golden.case import Case
from eco_eval.providers.session import Session, Usage
from eco_eval.run.pool import Pool
from eco_eval.run.trial import Trial
from eco_eval.secrets import redactor
from eco_eval.targets.base import Call, Context, Target, Timed
from eco_eval.user_code import contained

MAX_OUTPUT_BYTES = 4 * 2**20
MAX_OUTPUT_DEPTH = 64
MAX_ERROR_LENGTH = 1000
Job = tuple[Case, int]
"""A case and a replicate."""


def call_target(
    target: Target,
    session: Session,
    serving: dict[str, Any],
    run_mode: str,
    jobs: Iterable[Job],
    on_output: Callable[[Trial], None],
    connected: Call | None = None,
) -> None:
    """Run the jobs concurrently, handing over each output as it arrives, from any thread."""
    call = connected or target.connect(session)
    encoded_serving, strike_out, meter = msgspec.json.encode(serving), redactor(), session.meter
    encode, decode = msgspec.json.encode, msgspec.json.decode

    def attempt(job: Job) -> Any:
        meter.check_budget()
        case, replicate = job
        return call(decode(encode(case.inputs)), Context(encoded_serving, case.name, replicate, run_mode))

    async def attempt_async(job: Job) -> Any:
        return await attempt(job)

    def record(job: Job, result: Any, seconds: float) -> None:
        if isinstance(result, Timed):
            result, seconds = result.output, result.seconds
        output = Trial(job[0].name, job[1], latency=round(seconds, 6))
        try:
            _fill(output, result, strike_out)
        except Exception as error:
            output.error = describe(result if isinstance(result, BaseException) else error, strike_out)
        if output.cost:
            meter.record("target", Usage(cost=output.cost))
        on_output(output)

    timeout = None if target.keeps_time else session.timeout
    with contained(session.folder):
        Pool(attempt_async if inspect.iscoroutinefunction(call) else attempt, record, session.concurrency, timeout).run(
            jobs
        )


def describe(error: BaseException, strike_out: Callable[[str], str]) -> str:
    """An exception as short text that is safe to store."""
    text = str(error) if isinstance(error, CallFailed) else f"{type(error).__name__}: {error}"
    return strike_out(text)[:MAX_ERROR_LENGTH].encode(errors="replace").decode()


def _plain(value: Any) -> Any:
    """numpy's and pydantic's values have an exact JSON form."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "model_dump"):
        return value.model_dump()
    raise TypeError(f"it holds a {type(value).__name__}")


# msgspec would write NaN as null.
_to_json = json.JSONEncoder(allow_nan=False, ensure_ascii=False, separators=(",", ":"), default=_plain).encode


def _fill(output: Trial, result: Any, strike_out: Callable[[str], str]) -> None:
    if not isinstance(result, dict):
        raise CallFailed(f'the target returned a {type(result).__name__}. Return a dict, such as {{"answer": ...}}')
    try:
        content = (safe := strike_out(text := _to_json(result))).encode()
        if len(content) > MAX_OUTPUT_BYTES:
            raise CallFailed(f"the output is larger than the limit of {MAX_OUTPUT_BYTES // 2**20} MiB")
        stored = msgspec.json.decode(content)
    except (TypeError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise CallFailed(f"the output is not JSON: {error}") from error
    if content.count(b"[") + content.count(b"{") > MAX_OUTPUT_DEPTH and _depth(stored) > MAX_OUTPUT_DEPTH:
        raise CallFailed(f"the output is nested more than {MAX_OUTPUT_DEPTH} levels deep")
    output.output, output.redacted = msgspec.Raw(content), safe != text
    if (build := stored.get("build")) is not None:
        output.build = str(build)
    if isinstance(usage := stored.get("usage"), dict):
        output.cost = _amount(usage, "cost", "cost_usd")
        output.input_tokens = int(_amount(usage, "input_tokens", "prompt_tokens") or 0)
        output.output_tokens = int(_amount(usage, "output_tokens", "completion_tokens") or 0)
        output.latency = _amount(usage, "latency") or output.latency
        output.model = str(usage["model"]) if usage.get("model") else None


def _amount(usage: dict[str, Any], *names: str) -> float | None:
    amounts = (usage[name] for name in names if name in usage)
    return next((float(amount) for amount in amounts if type(amount) in (int, float) and amount >= 0), None)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return depth
