"""The gate's answer with all the evidence that a page or a report shows beside it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from msgspec.structs import replace

from eco_eval.errors import NotStored
from eco_eval.gate.assess import with_todays_misses
from eco_eval.gate.baseline import with_regressions
from eco_eval.gate.decision import Decision
from eco_eval.plan.plan import Plan
from eco_eval.promotion.ledger import Ledger, read_ledger
from eco_eval.promotion.review import serving_diff
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.results.results import Results
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.verdict import with_verdicts
from eco_eval.store import Store

TREND_LENGTH = 20
RUNS_SHOWN = 5
"""A page shows the outputs of a candidate's newest runs, so that it is as quick after many reruns as after a few."""


@dataclass
class Dossier:
    """`assessment` is about the current candidate. `scorecard` is the evaluation on show, which may be another's."""

    plan: Plan
    archive: Archive
    assessment: Decision
    scorecard: Scorecard | None

    @property
    def counts(self) -> bool:
        """Whether the evaluation on show is the one that the gate went by."""
        return self.scorecard is not None and self.scorecard is self.assessment.scorecard

    @cached_property
    def ledger(self) -> Ledger:
        return read_ledger(self.archive.store, self.plan.name)

    @cached_property
    def comparison(self) -> Comparison | None:
        """With the champion; for the champion itself or an earlier evaluation, with the champion of its day."""
        if self.scorecard is None:
            return None
        evaluation, found = self.scorecard.evaluation, self.assessment.comparison
        if self.counts and found and found.baseline_evaluation != evaluation:
            return found
        keys = self.archive.store.keys(self.archive.key(evaluation, "comparisons"))
        return with_regressions(self.archive.store.load(keys[-1], Comparison), self.plan) if keys else None

    @cached_property
    def results(self) -> Results | None:
        return self._open(self.scorecard.evaluation) if self.scorecard else None

    @cached_property
    def baseline(self) -> Results | None:
        """The other side of `comparison`, unless it was pruned."""
        return self._open(self.comparison.baseline_evaluation) if self.comparison else None

    @property
    def baseline_role(self) -> str:
        champion, baseline = self.ledger.champion, self.baseline
        reigns = champion and baseline and baseline.scorecard.evaluated.system == champion.system
        return "champion" if reigns else "earlier champion"

    @property
    def serving_changes(self) -> str:
        if not (self.scorecard and self.baseline):
            return ""
        return serving_diff(self.baseline.scorecard.evaluated.serving, self.scorecard.evaluated.serving)

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """The names of the cases that a reader looks for first."""
        if self.scorecard is None:
            return {}
        failed = [name for name, rate in self.scorecard.miss_rate.items() if rate]
        groups = {"failed": failed, "flaky": self.scorecard.flaky}
        if self.comparison and not self.comparison.obstacle:
            groups |= {"broken": self.comparison.broken, "fixed": self.comparison.fixed}
        return groups

    @cached_property
    def changes(self) -> dict[str, str]:
        """`broken` or `fixed`, for each case that is."""
        return {name: group for group in ("broken", "fixed") for name in self.groups.get(group, ())}

    @cached_property
    def trend(self) -> list[Scorecard]:
        """The latest full evaluation of each recent candidate, oldest first, without its cases."""
        latest: dict[str, Scorecard] = {}
        for evaluation, tag in sorted(self._tags.items(), reverse=True):
            summary = _summary(self.archive.store, self.plan.name, evaluation, tag)
            if not summary.preview:
                latest.setdefault(summary.evaluated.hash, summary)
            if len(latest) == TREND_LENGTH:
                break
        return list(reversed(latest.values()))

    @cached_property
    def _tags(self) -> dict[str, str]:
        """Each evaluation, with the store's tag of its scorecard: an id can come back after a store is emptied."""
        tags = self.archive.store.versions(f"{self.plan.name}/scorecards")
        return {key.rpartition("/")[2].removesuffix(".json"): tag for key, tag in tags.items()}

    def _open(self, evaluation: str) -> Results | None:
        tag = self._tags.get(evaluation)
        return _results(self.archive.store, self.plan.name, evaluation, tag) if tag else None


def open_dossier(plan: Plan, store: Store, assessment: Decision, evaluation: str | None = None) -> Dossier:
    """Shows `evaluation`; or else the one that counts; or else the current candidate's latest preview."""
    archive, scorecard = Archive(store, plan.name), assessment.scorecard
    if evaluation is None and scorecard is None:
        evaluation = newest_evaluation(archive, plan)
    if evaluation and not (scorecard and scorecard.evaluation == evaluation):
        if evaluation not in archive.evaluation_ids():
            raise NotStored(f"{plan.name} has no evaluation {evaluation!r}. It may have been pruned.")
        scorecard = with_verdicts(with_todays_misses(plan, archive, archive.scorecard(evaluation)), plan.settings)
    return Dossier(plan, archive, assessment, scorecard)


def newest_evaluation(archive: Archive, plan: Plan) -> str | None:
    """Of the current candidate, be it a preview."""
    return next(iter(archive.evaluation_ids(plan.candidate.hash)), None)


@lru_cache(maxsize=6)
def _results(store: Store, ecosystem: str, evaluation: str, _tag: str) -> Results:
    archive = Archive(store, ecosystem)
    return Results(archive, archive.scorecard(evaluation), RUNS_SHOWN)


@lru_cache(maxsize=1024)
def _summary(store: Store, ecosystem: str, evaluation: str, _tag: str) -> Scorecard:
    return replace(Archive(store, ecosystem).scorecard(evaluation), miss_rate={}, flaky=[])
