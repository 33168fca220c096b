"""Runs prompts through the real target and scorer, within a budget."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from eco_eval.errors import CannotMeasure
from eco_eval.experiments.compile import Goal
from eco_eval.experiments.variants import variant_log
from eco_eval.golden.case import Case
from eco_eval.messages import Message
from eco_eval.providers.session import Session, Usage
from eco_eval.results.pairing import difference_of
from eco_eval.results.table import Column
from eco_eval.run.engine import Engine
from eco_eval.run.limits import require_measured
from eco_eval.run.log import TrialLog
from eco_eval.run.sources import target_source
from eco_eval.run.trial import Trial, usage_of
from eco_eval.scorers.base import Score
from eco_eval.stats.better import Difference
from eco_eval.stats.noise import Clusters
from eco_eval.store import Store


@dataclass(frozen=True, slots=True)
class Result:
    """One prompt on one case."""

    case: Case
    value: float | None
    """Higher is better. None when it could not be scored."""
    missed: bool = False
    weight: float = 1.0
    output: str = ""
    reason: str = ""
    call_failed: bool = False


Run = Callable[[str, Sequence[Case]], list[Result]]
"""Scores a prompt on cases. Asking again for the same prompt and case costs nothing."""


def column_of(results: Sequence[Result]) -> Column:
    values = np.array([result.value for result in results], float)[:, None]
    return Column(values, np.zeros(values.shape, bool), np.array([result.weight for result in results]))


def pair(before: Sequence[Result], after: Sequence[Result], clusters: Clusters | None = None) -> Difference | None:
    """None when no case is scored on both sides."""
    return difference_of(column_of(before), column_of(after), False, clusters)


class Bench:
    """Scores prompts on cases. A failed call is a miss, and an output that cannot be scored is left out."""

    def __init__(self, goal: Goal, store: Store, prefix: str, session: Session, keep_up: Callable[[], None]) -> None:
        self._goal, self._store, self._prefix, self._session, self._calls = goal, store, prefix, session, 0
        self._engine = Engine.of(goal.plan, session, target_source(goal.plan, session), [goal.scorer])
        self._engine.before_call, self._engine.before_storing = self.spend_a_call, keep_up
        self._known: dict[str, dict[str, tuple[Trial, Score]]] = {}

    def spend_a_call(self) -> None:
        self._session.meter.check_budget()
        if self._calls == self._goal.options.max_calls:
            raise CannotMeasure(Message("budget", f"Stopped at max_calls, after {self._calls:,}.", "repeat"))
        self._calls += 1

    def run(self, prompt: str, cases: Sequence[Case]) -> list[Result]:
        """A proposal may break the target or the scorer. When the served prompt seems to, something is down."""
        served = prompt == self._goal.served
        found = self._measure(prompt, cases, "Trying the served prompt" if served else "Trying a proposal")
        if served:
            self._require_measured(prompt, list(self._known[prompt].values()), "the served prompt")
        return self._results(cases, found)

    def run_strictly(self, prompt: str, cases: Sequence[Case]) -> list[Result]:
        """For the test split, where too many failures with either prompt leave nothing measured."""
        found = self._measure(prompt, cases, "Testing")
        self._require_measured(prompt, found, "the test split")
        return self._results(cases, found)

    def target_usage(self, prompts: Iterable[str]) -> Usage:
        """What these prompts used, over every invocation of this search."""
        logs = [self._log(prompt) for prompt in {self._goal.served, *prompts}]
        trials = [
            trial for log in logs for part in log.batch().parts() for trial in log.trials_so_far(part.number).values()
        ]
        usage = usage_of(trials)
        if failed := sum(trial.error is not None for trial in trials):
            usage.notes.add(f"{failed:,} of the target's calls failed, and count as misses.")
        return usage

    def _log(self, prompt: str) -> TrialLog:
        return variant_log(self._goal.plan, self._store, self._prefix, self._goal.serving_with(prompt))

    def _measure(self, prompt: str, cases: Sequence[Case], label: str) -> list[tuple[Trial, Score]]:
        ((key, scorer),), known = self._engine.scorers.items(), self._known.setdefault(prompt, {})
        if new := [case for case in cases if case.name not in known]:
            self._engine.run([batch := self._log(prompt).batch(new)], label)
            for trial, by_metric in zip(batch.trials(), batch.scores(key), strict=True):
                known[trial.case] = trial, by_metric[scorer.metric_ids.index(self._goal.metric)]
        return [known[case.name] for case in cases]

    def _require_measured(self, prompt: str, found: Sequence[tuple[Trial, Score]], what: str) -> None:
        trials, scores = zip(*found, strict=True)
        with self._log(prompt).discarded_unless_measured():
            require_measured(what, self._goal.plan.settings.max_error_rate, trials, self._goal.metric, scores)

    def _results(self, cases: Sequence[Case], found: Sequence[tuple[Trial, Score]]) -> list[Result]:
        goal = self._goal
        misses = goal.plan.is_miss(goal.metric, np.array([score.value for _, score in found], float))
        return [
            Result(
                case=case,
                value=None if score.value is None else goal.oriented(score.value),
                missed=bool(missed),
                weight=score.weight,
                output="" if output.error else bytes(output.output).decode(),
                reason=output.error or score.reason,
                call_failed=output.error is not None,
            )
            for case, (output, score), missed in zip(cases, found, misses, strict=True)
        ]
