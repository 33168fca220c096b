"""Says how a run is going: the cases done, its score beside the baseline's, the cost so far and the time left."""

from collections import deque
from collections.abc import Sequence
from datetime import timedelta
from statistics import fmean
from time import monotonic

from eco_eval.gate.evidence import Champion
from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.progress import Task
from eco_eval.providers.session import Session
from eco_eval.results.archive import Archive
from eco_eval.results.results import Results
from eco_eval.run.log import TrialLog
from eco_eval.run.scoring import scores_key
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Score

SECONDS_BETWEEN_NOTES, NOTES_FOR_THE_PACE = 0.25, 80
SCORES_SUMMED_A_SECOND = 20_000
"""A large run is summed up less often, so that doing so stays a small part of its work."""
SECONDS_BEFORE_BASELINE = 2
"""A run that is over sooner does not stop to read the baseline's scores."""


class Tally:
    """Watches a stream, and keeps its task's note up to date."""

    def __init__(
        self, plan: Plan, archive: Archive, champion: Champion, session: Session, log: TrialLog, task: Task
    ) -> None:
        self._plan, self._archive, self._champion, self._session = plan, archive, champion, session
        self._log, self._task = log, task
        self._metric = next(name for name in (*plan.deciding, *plan.gated, *plan.scorer_of) if name in plan.scorer_of)
        self._place = list(plan.scorer_of).index(self._metric)
        self._cases: set[str] = set()
        self._scored: list[tuple[str, float, float]] = []
        """Each score's case, value and weight."""
        self._baseline: tuple[str, dict[str, float]] | None = None
        self._started = monotonic()
        self._next_note = self._started + SECONDS_BETWEEN_NOTES
        self._pace: deque[tuple[float, int]] = deque(maxlen=NOTES_FOR_THE_PACE)

    def add(self, log: TrialLog, case: Case, _: Trial, scores: Sequence[Score]) -> None:
        if log is self._log:
            self._cases.add(case.name)
            if (score := scores[self._place]).value is not None and score.weight:
                self._scored.append((case.name, score.value, score.weight))
        if (now := monotonic()) > self._next_note:
            cases = f"{len(self._cases):,} of {len(self._log.cases):,} cases"
            cost = f"cost {spent:.3g}" if (spent := self._session.meter.spent) else ""
            self._task.note = ", ".join(filter(None, [cases, self._score(now), cost, self._time_left(now)]))
            self._next_note = now + SECONDS_BETWEEN_NOTES + len(self._scored) / SCORES_SUMMED_A_SECOND

    def _score(self, now: float) -> str:
        if not self._baseline and now - self._started > SECONDS_BEFORE_BASELINE and self._champion.others_are_ready():
            self._baseline = self._read_baseline()
        (role, theirs), own = self._baseline or ("", {}), self._scored
        same_cases = [(name, theirs[name], weight) for name, _, weight in own if name in theirs]
        beside = f" ({role} {_mean(same_cases):.3f})" if same_cases else ""
        return f"{self._metric} {_mean(own):.3f}{beside}" if own else ""

    def _read_baseline(self) -> tuple[str, dict[str, float]]:
        """Its mean for each case, if it was scored as this run is. Nothing is scored again only to be shown."""
        scorer = self._plan.scorer_of[self._metric]
        key = scores_key(self._plan, scorer, self._session.judge_revision)
        for each in self._champion.baselines(self._archive):
            if any(stored.key == key for stored in each.scorecard.scores):
                values: dict[str, list[float]] = {}
                for name, scores in Results(each.archive, each.scorecard).all_scores():
                    if (value := scores[self._metric].value) is not None:
                        values.setdefault(name, []).append(value)
                return each.role, {name: fmean(own) for name, own in values.items()}
        return "", {}

    def _time_left(self, now: float) -> str:
        """By the recent pace, since a resumed run begins with a leap."""
        done, total = self._task.done, self._task.total or 0
        self._pace.append((now, done))
        then, done_then = self._pace[0]
        return (
            f"{timedelta(seconds=round((total - done) * (now - then) / (done - done_then)))} left"
            if done > done_then
            else ""
        )


def _mean(scores: Sequence[tuple[str, float, float]]) -> float:
    return fmean([value for _, value, _ in scores], [weight for _, _, weight in scores])
