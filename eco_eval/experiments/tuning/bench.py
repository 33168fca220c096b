"""Runs prompts through the real target and scorer, within a budget."""

from collections.abc import Sequence

import numpy as np

from eco_eval.errors import CannotMeasure
from eco_eval.experiments.tuning.goal import Goal
from eco_eval.experiments.tuning.results import Result
from eco_eval.golden.case import Case
from eco_eval.judges import open_judge
from eco_eval.progress import track
from eco_eval.providers.session import Session, Usage
from eco_eval.results.table import misses_mark
from eco_eval.run.scoring import score_outputs
from eco_eval.run.trial import Trial
from eco_eval.run.trials import Trials
from eco_eval.scorers.base import Score
from eco_eval.store import Store


class Bench:
    """A failed call is a miss, and a failed score is no score."""

    def __init__(self, goal: Goal, store: Store, prefix: str, session: Session) -> None:
        self._goal, self._session, self._calls = goal, session, 0
        self._trials = Trials(goal.plan, store, prefix, session, self.spend_a_call)
        self._judge = open_judge(goal.plan.ecosystem.judge, session) if goal.scorer.judged else None
        self._known: dict[str, dict[str, tuple[Trial, Score]]] = {}

    def spend_a_call(self) -> None:
        self._session.meter.check_budget()
        if self._calls == self._goal.options.max_calls:
            raise CannotMeasure(f"Stopped at max_calls, after {self._calls:,}. The same command goes on from here.")
        self._calls += 1

    def run(self, prompt: str, cases: Sequence[Case]) -> list[Result]:
        """A proposal may break the target or the scorer. When the served prompt seems to, something is down."""
        served = prompt == self._goal.served
        found = self._measure(prompt, cases, "Trying the served prompt" if served else "Trying a proposal")
        if served:
            self._require_measured(list(self._known[prompt].values()), "the served prompt")
        return self._results(cases, found)

    def run_strictly(self, prompt: str, cases: Sequence[Case]) -> list[Result]:
        """For the test split, where too many failures with either prompt leave nothing measured."""
        found = self._measure(prompt, cases, "Testing")
        self._require_measured(found, "the test split")
        return self._results(cases, found)

    def target_usage(self) -> Usage:
        """Over every invocation of this search."""
        outputs = self._trials.so_far
        failed = sum(output.error is not None for output in outputs)
        return Usage(
            calls=len(outputs),
            input_tokens=sum(output.input_tokens for output in outputs),
            output_tokens=sum(output.output_tokens for output in outputs),
            cost=sum(output.cost or 0 for output in outputs),
            models={output.model for output in outputs if output.model},
            notes={f"{failed:,} of the target's calls failed, and count as misses."} if failed else set(),
        )

    def _measure(self, prompt: str, cases: Sequence[Case], label: str) -> list[tuple[Trial, Score]]:
        scorer, known = self._goal.scorer, self._known.setdefault(prompt, {})
        if new := [case for case in cases if case.name not in known]:
            outputs = self._trials.outputs(self._goal.serving_with(prompt), new, label)
            with track("Scoring", len(new)) as task:
                scores = score_outputs(scorer, list(zip(new, outputs, strict=True)), self._session, self._judge, task)
            for output, by_metric in zip(outputs, scores, strict=True):
                known[output.case] = output, by_metric[scorer.metric_ids.index(self._goal.metric)]
        return [known[case.name] for case in cases]

    def _require_measured(self, found: Sequence[tuple[Trial, Score]], what: str) -> None:
        self._trials.require_working([output for output, _ in found], what)
        errors = [score.error for _, score in found if score.error]
        if len(errors) > self._goal.plan.settings.max_error_rate * len(found):
            raise CannotMeasure(
                f"{self._goal.metric} failed on {len(errors)} of {len(found)} outputs with {what} ({errors[0]})."
            )

    def _results(self, cases: Sequence[Case], found: Sequence[tuple[Trial, Score]]) -> list[Result]:
        goal = self._goal
        misses = misses_mark(goal.plan, goal.metric, np.array([score.value for _, score in found], float))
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
