"""Runs prompts through the real target and scorer, within a budget."""

from collections.abc import Sequence

import numpy as np

from eco_eval.errors import CannotMeasure
from eco_eval.evaluation.records import Output
from eco_eval.evaluation.scoring import score_outputs
from eco_eval.evaluation.table import misses_mark
from eco_eval.evaluation.trials import Trials
from eco_eval.golden.case import Case
from eco_eval.judges import open_judge
from eco_eval.progress import track
from eco_eval.providers.session import Session, Usage
from eco_eval.scorers.base import Score
from eco_eval.store import Store
from eco_eval.tuning.goal import Goal
from eco_eval.tuning.results import Result


class Bench:
    """A failed call is a miss. Too many with the served prompt, or too many failed scores, stop the search."""

    def __init__(self, goal: Goal, store: Store, prefix: str, session: Session) -> None:
        self._goal, self._session, self._calls = goal, session, 0
        self._trials = Trials(goal.plan, store, prefix, session, self.spend_a_call)
        self._judge = open_judge(goal.plan.ecosystem.judge, session) if goal.scorer.judged else None
        self._scores: dict[tuple[str, str], Score] = {}
        self._served: dict[str, Output] = {}

    def spend_a_call(self) -> None:
        self._session.meter.check_budget()
        if self._calls == self._goal.options.max_calls:
            raise CannotMeasure(f"Stopped at max_calls, after {self._calls:,}. The same command goes on from here.")
        self._calls += 1

    def run(self, prompt: str, cases: Sequence[Case]) -> list[Result]:
        goal = self._goal
        what = "the served prompt" if prompt == goal.served else "a proposal"
        outputs = self._trials.outputs(goal.serving_with(prompt), cases, f"Trying {what}")
        if prompt == goal.served:
            self._served |= {output.case: output for output in outputs}
            self._trials.require_working(list(self._served.values()), what)
        scores = self._score(prompt, list(zip(cases, outputs, strict=True)))
        values = np.array([score.value for score in scores], float)
        return [
            Result(
                case,
                None if score.value is None else goal.oriented(score.value),
                bool(missed),
                score.weight,
                "" if output.error else bytes(output.output).decode(),
                output.error or score.reason,
                output.error is not None,
            )
            for case, output, score, missed in zip(
                cases, outputs, scores, misses_mark(goal.plan, goal.metric, values), strict=True
            )
        ]

    def run_strictly(self, prompt: str, cases: Sequence[Case]) -> list[Result]:
        """For the test split, where too many failed calls with either prompt leave nothing measured."""
        outputs = self._trials.outputs(self._goal.serving_with(prompt), cases, "Testing")
        self._trials.require_working(outputs, "the test split")
        return self.run(prompt, cases)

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

    def _score(self, prompt: str, pairs: Sequence[tuple[Case, Output]]) -> list[Score]:
        scorer, metric = self._goal.scorer, self._goal.metric
        if new := [(case, output) for case, output in pairs if (prompt, case.name) not in self._scores]:
            with track("Scoring", len(new)) as task:
                scored = score_outputs(scorer, new, self._session, self._judge, task)
            for (case, _), of_case in zip(new, scored, strict=True):
                self._scores[prompt, case.name] = of_case[scorer.metric_ids.index(metric)]
        errors = [score.error for score in self._scores.values() if score.error]
        if len(errors) > self._goal.plan.settings.max_error_rate * len(self._scores):
            raise CannotMeasure(f"{metric} failed on {len(errors)} of {len(self._scores)} outputs ({errors[0]}).")
        return [self._scores[prompt, case.name] for case, _ in pairs]
