"""The one place where a system is called and its outputs are scored.

Evaluation, the smoke gate, experiments, online scoring and calibration each choose cases, a source and scorers. The
engine looks after concurrency, timeouts, resuming, the budget and the check of the build.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import msgspec

from eco_eval.golden.case import Case
from eco_eval.judges import LOCAL_MODELS, open_judge
from eco_eval.judges.base import Judge
from eco_eval.plan.plan import Plan
from eco_eval.progress import track
from eco_eval.providers.session import Session
from eco_eval.run.calling import Calling
from eco_eval.run.log import Batch, PartScores
from eco_eval.run.pool import Pool
from eco_eval.run.scoring import Scores, Scoring, blamed_on_scoring, scores_key
from eco_eval.run.sources import Source
from eco_eval.run.stream import Stream
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Scorer
from eco_eval.spec.models import JudgeConfig


@dataclass
class Engine:
    """Calls a source and scores its outputs. It skips what is already stored, so running a batch again resumes it."""

    session: Session
    source: Source | None = None
    """None when the trials exist already, and only need scores."""
    scorers: dict[str, Scorer] = field(default_factory=dict)
    """Each scorer, by the key that its scores are stored under."""
    judge_config: JudgeConfig = field(default_factory=JudgeConfig)
    before_call: Callable[[], None] = lambda: None
    """Called before each call. It may raise an error, to stop at a limit of the caller's own."""
    before_storing: Callable[[], None] = lambda: None
    """Called before a trial or a score is stored, so that what it depended on can be stored first."""

    @classmethod
    def of(cls, plan: Plan, session: Session, source: Source | None, scorers: Iterable[Scorer]) -> "Engine":
        keyed = {scores_key(plan, scorer, session.judge_revision): scorer for scorer in scorers}
        return cls(session, source, keyed, plan.ecosystem.judge)

    def run(self, batches: Iterable[Batch], label: str = "") -> None:
        """Make and score every trial of these batches."""
        if self.source or self.scorers:
            with self.stream(label) as stream:
                for batch in batches:
                    stream.start(batch)
                stream.finish()

    @contextmanager
    def stream(self, label: str = "") -> Iterator[Stream]:
        """For a stop policy, which starts more trials as it sees the results."""
        label = label or ("Calling the target" if self.source else _scoring_label(self.scorers.values()))
        with Pool() as pool, track(label, 0) as task:
            calling = Calling(pool, self.session, self.source, self.before_call) if self.source else None
            scoring = self._scoring(pool, self.scorers.values())
            with Stream(pool, calling, scoring, self.scorers, self.before_storing, task) as stream:
                yield stream

    def score_recorded(self, scorer: Scorer, recorded: Sequence[tuple[Case, dict[str, Any]]]) -> PartScores:
        """Score outputs that were made elsewhere, such as in production. Nothing is stored."""
        found: PartScores = [()] * len(recorded)
        self.score_each([(scorer, case, output) for case, output in recorded], found.__setitem__)
        return found

    def score_each(
        self, recorded: Sequence[tuple[Scorer, Case, dict[str, Any]]], keep: Callable[[int, Scores], None]
    ) -> None:
        """The same for several scorers at once. `keep` gets each place and its scores, also if the work is stopped."""
        scorers = [scorer for scorer, _, _ in recorded]

        def arrive(place: int, scores: Scores) -> None:
            keep(place, scores)
            task.advance()

        with Pool() as pool, track(_scoring_label(scorers), len(recorded)) as task:
            scoring = self._scoring(pool, scorers)
            for place, (scorer, case, output) in enumerate(recorded):
                trial = Trial(case.name, 0, msgspec.Raw(msgspec.json.encode(output, enc_hook=str)))
                scoring.start(scorer, case, trial, partial(arrive, place))
            pool.finish()

    @cached_property
    def judge(self) -> Judge:
        with blamed_on_scoring():
            return open_judge(self.judge_config, self.session)

    def _scoring(self, pool: Pool, scorers: Iterable[Scorer]) -> Scoring:
        judge = self.judge if any(scorer.judged for scorer in scorers) else None
        return Scoring(pool, self.session, judge, self.judge_config.model not in LOCAL_MODELS)


def _scoring_label(scorers: Iterable[Scorer]) -> str:
    return "Judging" if any(scorer.judged for scorer in scorers) else "Scoring"
