"""The engine's first stage, which calls a source and makes trials of what it gives."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from eco_eval.errors import BadInput, EcoEvalError
from eco_eval.golden.case import Case
from eco_eval.masking import SecretMasker
from eco_eval.providers.billing import ADD_PRICE
from eco_eval.providers.session import Session, Usage
from eco_eval.run.limits import require_uninterrupted
from eco_eval.run.log import OpenPart, TrialLog
from eco_eval.run.pool import Handler, Pool
from eco_eval.run.sources import Source
from eco_eval.run.trial import Trial, trial_of
from eco_eval.secrets import redact, redactor
from eco_eval.targets.base import Context


class Slot(msgspec.Struct, gc=False):
    """One replicate of one case, on its way through the engine."""

    part: OpenPart
    case: Case
    replicate: int
    unscored: int = 0
    """How many scorers it waits for."""


class Calling:
    """Starts each waiting call as soon as the source has room for it, and the budget allows."""

    def __init__(self, pool: Pool, session: Session, source: Source, before_call: Callable[[], None]) -> None:
        self._pool, self._session, self._source, self._before_call = pool, session, source, before_call
        self._threads = pool.lane(session.concurrency)
        self._strike_out, self._masker = redactor(), SecretMasker()
        self._servings: dict[TrialLog, bytes] = {}
        self._interrupted: list[Trial] = []
        self._under_way = 0
        self.waiting: deque[Slot] = deque()
        self.made: dict[OpenPart, list[tuple[Slot, Trial]]] = {}
        """The new trials, until they are taken from here to be stored."""

    @property
    def free_slots(self) -> int:
        # Every call that has been handed over will be paid for, so under a budget none is handed over early.
        meter, runner = self._session.meter, self._source.takes_many or self._threads
        has_budget = meter.max_cost is not None or meter.ceiling is not None
        return (self._session.concurrency if has_budget else runner.room) - self._under_way

    @property
    def ahead(self) -> int:
        """How many more calls than slots it hands over. It is 0 unless calls have proved instant."""
        return self.free_slots + self._under_way - self._session.concurrency

    def start_calls(self) -> None:
        source, many, single, handler = self._source, [], [], Handler(self._read, self._keep)
        try:
            for _ in range(min(self.free_slots, len(self.waiting))):
                self._session.meter.check_budget()
                self._before_call()
                slot = self.waiting.popleft()
                context, done = self._context(slot), self._pool.expect(handler, slot)
                self._under_way += 1
                if source.takes_many and not slot.case.conversation:
                    many.append((slot.case.inputs, context, done))
                else:
                    single.append((partial(source.call, slot.case, context), done))
        except EcoEvalError as error:
            self._pool.stop(error)
        for call, done in single:
            self._threads.submit(call, done)
        if source.takes_many and many:
            try:
                source.takes_many.submit(many)
            except Exception:
                self._pool.under_way -= len(many)  # none of them will be reported, so none may be waited for
                raise

    def require_uninterrupted(self, trials: int) -> None:
        require_uninterrupted(self._interrupted, trials, self._source.max_error_rate)

    def _context(self, slot: Slot) -> Context:
        log = slot.part.log
        serving = self._servings.get(log) or self._servings.setdefault(log, msgspec.json.encode(log.serving))
        return Context(serving, slot.case.name, log.first_replicate + slot.replicate, self._source.run_mode)

    def _read(self, slot: Slot, result: Any, seconds: float) -> Trial:
        """It is read at once, since the target may change the output that it returned."""
        return trial_of(slot.case, slot.replicate, result, seconds, self._strike_out, slot.part.log.serving)

    def _keep(self, slot: Slot, trial: Trial) -> None:
        self._under_way -= 1
        if trial.interruption:
            self._interrupted.append(trial)
        elif (build := slot.part.log.serving.get("build")) is not None:
            _check_build(trial, str(build), self._source.run_mode)
        if trial.error is not None:
            trial.error = redact(trial.error)  # the call itself may have loaded a secret
        if self._source.spends:
            self._meter(trial)
        trial.mask(self._masker, slot.case)
        self.made.setdefault(slot.part, []).append((slot, trial))

    def _meter(self, trial: Trial) -> None:
        meter = self._session.meter
        if trial.cost:
            meter.record("target", Usage(cost=trial.cost))
        elif trial.cost is None and meter.max_cost is not None and (trial.input_tokens or trial.output_tokens):
            self._pool.stop(
                BadInput(
                    f"max_cost is set, but the target's tokens in case {trial.case} have no price. Return usage.cost, "
                    f"or name a listed model in usage.model or serving.model, or add to serving {ADD_PRICE}"
                )
            )


def _check_build(trial: Trial, build: str, run_mode: str) -> None:
    """Fail an output from another build than `serving.build`. Offline, a system need not report its build."""
    if trial.error is None and trial.build != build and (trial.build is not None or run_mode != "offline"):
        trial.wrong_build = True
        trial.error = f"serving.build is {build}, and the output reports {trial.build or 'no build'}"
