"""One call of the system under test, made from whatever the system returned or raised."""

from collections.abc import Callable, Mapping, Sequence
from math import fsum
from typing import Any

import msgspec

from eco_eval.errors import CallFailed
from eco_eval.golden.case import Case
from eco_eval.masking import Mask, SecretMasker, unmask
from eco_eval.providers.billing import bill_output
from eco_eval.providers.session import REPORTED, UNKNOWN, Usage
from eco_eval.targets.base import Timed
from eco_eval.transcript import Transcript, readable_transcript, with_answer_and_trajectory
from eco_eval.transcript.output import without_history
from eco_eval.workers.worker import to_json

MAX_OUTPUT_BYTES = 4 * 2**20
MAX_OUTPUT_DEPTH = 64
MAX_ERROR_LENGTH = 1000


class Trial(msgspec.Struct, omit_defaults=True, gc=False):
    """One variant on one case, in one replicate: its output or its error, and what it used."""

    case: str
    replicate: int
    output: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None
    latency: float = 0.0
    first_token: float | None = None
    """The seconds until a streamed answer began."""
    cost: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    model: str | None = None
    build: str | None = None
    redacted: bool = False
    """Whether a secret was struck out of it."""
    masks: tuple[Mask, ...] = ()
    """How to put those secrets back, for scoring."""
    wrong_build: bool = False
    """Whether it failed because it did not report the build that `serving.build` names."""
    calls: int = 1
    """How many calls it took. A conversation or a loop of tool calls takes several."""
    interruption: str = ""
    """Why it was left unfinished, through no fault of the system. It has no score, and a resumed run repeats it."""
    cached_tokens: int = 0
    prices: tuple[str, ...] = ()
    """Where its cost comes from, if the system did not report it. See `Usage.prices`."""

    @property
    def succeeded(self) -> bool:
        return self.error is None and not self.interruption

    def unmasked(self, *, keys_too: bool = True) -> Any:
        """The output as the target gave it. Score this, and never store or show it."""
        output = msgspec.json.decode(self.output)
        return unmask(output, self.masks, keys_too=keys_too) if self.masks else output

    def mask(self, masker: SecretMasker, case: Case) -> None:
        if masker.finds_any(str(self.output, "utf-8")):
            public = msgspec.json.encode(case).decode()
            masked, masks = masker.mask(msgspec.json.decode(self.output), public)
            self.output, self.masks, self.redacted = msgspec.Raw(msgspec.json.encode(masked)), tuple(masks), bool(masks)

    @property
    def transcript(self) -> Transcript | None:
        """The output's messages and tool calls, read only when asked for. None if there is nothing to read."""
        return None if self.error is not None else readable_transcript(msgspec.json.decode(self.output))


class Interrupted(Timed):
    """What a source returns when something other than the system kept it from finishing."""

    reason: str = ""


def trial_of(
    case: Case,
    replicate: int,
    result: Any,
    seconds: float,
    strike_out: Callable[[str], str],
    serving: Mapping[str, Any],
    earlier: Sequence[Any] = (),
) -> Trial:
    """Make a trial of what a call returned or raised. Its output is not yet masked.

    An output that cannot be stored becomes the trial's error. `earlier` are the messages of the turns before.
    """
    trial, used = Trial(case.name, replicate), None
    if isinstance(result, Timed):
        used = result.usage
        trial.interruption = strike_out(result.reason) if isinstance(result, Interrupted) else ""
        result, seconds, trial.first_token = result.output, result.seconds, result.first_token
    elif isinstance(result, CallFailed) and result.seconds is not None:
        seconds = result.seconds
    trial.latency = round(seconds, 6)
    try:
        stored = _fill(trial, case, result, strike_out)
        if not used and ("usage" in stored or "messages" in stored):
            history = case.inputs.get("history")
            used = bill_output(stored, serving, [*history, *earlier] if isinstance(history, list) else earlier)
        if used:
            _charge(trial, used, strike_out)
    except Exception as error:
        trial.error = describe(result if isinstance(result, BaseException) else error, strike_out)
    return trial


def usage_of(trials: Sequence[Trial]) -> Usage:
    return Usage(
        calls=sum(trial.calls for trial in trials),
        input_tokens=sum(trial.input_tokens for trial in trials),
        output_tokens=sum(trial.output_tokens for trial in trials),
        cost=fsum(trial.cost for trial in trials if trial.cost),
        models={trial.model for trial in trials if trial.model},
        cached_tokens=sum(trial.cached_tokens for trial in trials),
        prices={
            source
            for trial in trials
            if trial.error is None
            for source in trial.prices or [UNKNOWN if trial.cost is None else REPORTED]
        },
    )


def describe(error: BaseException, strike_out: Callable[[str], str]) -> str:
    """An exception as short text that is safe to store."""
    return strike_out(error_text(error))[:MAX_ERROR_LENGTH].encode(errors="replace").decode()


def error_text(error: BaseException) -> str:
    return str(error) if isinstance(error, CallFailed) else f"{type(error).__name__}: {error}"


def _fill(trial: Trial, case: Case, result: Any, strike_out: Callable[[str], str]) -> dict[str, Any]:
    """Gives the output as JSON holds it."""
    try:
        # A worker's output is JSON already. It is copied, so that it does not keep the rest of its batch in memory.
        content = bytes(result) if type(result) is msgspec.Raw else to_json(result).encode()
        if len(content) > MAX_OUTPUT_BYTES:
            raise CallFailed(f"the output is larger than the limit of {MAX_OUTPUT_BYTES // 2**20} MiB")
        stored = msgspec.json.decode(content)
    except (TypeError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise CallFailed(f"the output is not JSON: {error}") from error
    if not isinstance(stored, dict):
        raise CallFailed(f'the target returned a {type(stored).__name__}. Return a dict, such as {{"answer": ...}}')
    if content.count(b"[") + content.count(b"{") > MAX_OUTPUT_DEPTH and _depth(stored) > MAX_OUTPUT_DEPTH:
        raise CallFailed(f"the output is nested more than {MAX_OUTPUT_DEPTH} levels deep")
    if "messages" in stored:
        # A conversation leaves out its earlier turns by itself.
        history = None if case.conversation else case.inputs.get("history")
        content = msgspec.json.encode(with_answer_and_trajectory(without_history(stored, history)))
    trial.output = msgspec.Raw(content)
    if (build := stored.get("build")) is not None:
        trial.build = strike_out(str(build))
    if isinstance(usage := stored.get("usage"), dict):
        trial.first_token = _amount(usage, "time_to_first_token") or trial.first_token
        trial.latency = _amount(usage, "latency") or trial.latency
    return stored


def _charge(trial: Trial, used: Usage, strike_out: Callable[[str], str]) -> None:
    trial.calls, trial.cost = used.calls, used.known_cost
    trial.input_tokens, trial.output_tokens = used.input_tokens, used.output_tokens
    trial.cached_tokens = used.cached_tokens
    trial.model = strike_out(min(used.models)) if used.models else None
    if trial.cost is not None and used.prices != {REPORTED}:
        trial.prices = tuple(sorted(used.prices))


def _amount(usage: dict[str, Any], name: str) -> float | None:
    amount: Any = usage.get(name)
    return float(amount) if type(amount) in (int, float) and amount >= 0 else None


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return depth
