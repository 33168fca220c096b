"""The gate's answer with all the evidence that a page or a report shows beside it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from msgspec.structs import replace

from eco_eval.errors import BadInput, NotStored
from eco_eval.gate.assess import with_todays_misses
from eco_eval.gate.baseline import with_regressions
from eco_eval.gate.decision import Decision
from eco_eval.plan.plan import Plan
from eco_eval.promotion.ledger import Ledger, read_ledger
from eco_eval.promotion.review import serving_diff
from eco_eval.reports.case_table import CaseTable, claims_metrics
from eco_eval.reports.side_by_side import side_by_side
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import CHAMPION, Comparison
from eco_eval.results.results import Results
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.verdict import with_verdicts
from eco_eval.run.setbacks import setbacks_since
from eco_eval.store import Store

TREND_LENGTH = 20
RUNS_SHOWN = 5
"""A page shows the outputs of a candidate's newest runs, so that it is as quick after many reruns as after a few."""


@dataclass
class Dossier:
    """Everything that a page or a report shows about one evaluation, read from the store when it is first needed.

    `decision` is always about the current candidate. `scorecard` is the evaluation being shown, which may
    be of another candidate.
    """

    plan: Plan
    archive: Archive
    decision: Decision
    scorecard: Scorecard | None
    against: Scorecard | None = None
    """The evaluation that the reader chose to compare with, in place of the champion's."""

    @property
    def counts(self) -> bool:
        """Whether the evaluation being shown is the one that the gate decided on."""
        return self.scorecard is not None and self.scorecard is self.decision.scorecard

    @cached_property
    def ledger(self) -> Ledger:
        return read_ledger(self.archive.store, self.plan.name)

    @cached_property
    def comparison(self) -> Comparison | None:
        """The comparison with the champion. An earlier evaluation is compared with the champion of its own time."""
        if self.scorecard is None:
            return None
        if self.against:
            return side_by_side(self.plan, self.archive, self.against, self.scorecard)
        evaluation, found = self.scorecard.evaluation, self.decision.comparison
        if self.counts and found and found.baseline_evaluation != evaluation:
            return found
        keys = self.archive.store.keys(self.archive.key(evaluation, "comparisons"))
        if not keys:
            return None
        stored = self.archive.store.load(keys[-1], Comparison)
        if stored.marks != self.plan.settings.thresholds and stored.baseline_evaluation in self._tags:
            return side_by_side(
                self.plan, self.archive, self.archive.scorecard(stored.baseline_evaluation), self.scorecard
            )
        return with_regressions(stored, self.plan)

    @cached_property
    def table(self) -> CaseTable | None:
        return _table(self.results, claims_metrics(self.plan)) if self.results else None

    @property
    def case_metrics(self) -> list[str]:
        """The metrics that each case has a score on, the promotion's quality first."""
        names = [name for stored in self.scorecard.scores for name in stored.metrics] if self.scorecard else []
        return sorted(names, key=lambda name: name != self.plan.ecosystem.config.promotion.quality)

    @cached_property
    def causes(self) -> dict[str, int]:
        """How many failed cases went wrong for each cause, the commonest first."""
        return self.scorecard.causes if self.scorecard else {}

    @cached_property
    def results(self) -> Results | None:
        return self._open(self.scorecard.evaluation) if self.scorecard else None

    @cached_property
    def baseline(self) -> Results | None:
        """The other side of `comparison`, unless it was pruned."""
        return self._open(self.comparison.baseline_evaluation) if self.comparison else None

    @property
    def baseline_role(self) -> str:
        if self.comparison and self.comparison.role != CHAMPION:
            return "baseline"
        champion, baseline = self.ledger.champion, self.comparison and self.comparison.baseline_evaluation
        if champion and champion.evaluation == baseline:
            return "champion"
        if self.against:
            return "other run"
        return "earlier champion" if baseline in self._tags else "baseline"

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
        for summary in map(self.summary, self.evaluations):
            if not summary.preview:
                latest.setdefault(summary.evaluated.hash, summary)
            if len(latest) == TREND_LENGTH:
                break
        return list(reversed(latest.values()))

    @property
    def evaluations(self) -> list[str]:
        """Every evaluation of the ecosystem, newest first."""
        return sorted(self._tags, reverse=True)

    def summary(self, evaluation: str) -> Scorecard:
        """An evaluation's scorecard without its cases."""
        return _summary(self.archive.store, self.plan.name, evaluation, self._tags[evaluation])

    @cached_property
    def _tags(self) -> dict[str, str]:
        """Each evaluation, with the store's tag of its scorecard: an id can come back after a store is emptied."""
        tags = self.archive.store.versions(f"{self.plan.name}/scorecards")
        return {key.rpartition("/")[2].removesuffix(".json"): tag for key, tag in tags.items()}

    def _open(self, evaluation: str) -> Results | None:
        tag = self._tags.get(evaluation)
        return _results(self.archive.store, self.plan.name, evaluation, tag) if tag else None


def open_dossier(
    plan: Plan, store: Store, decision: Decision, evaluation: str | None = None, against: str | None = None
) -> Dossier:
    """Show `evaluation`. By default that is the one that the gate decided on, or else the newest preview."""
    archive, scorecard = Archive(store, plan.name), decision.scorecard

    def stored(wanted: str) -> Scorecard:
        if wanted not in archive.evaluation_ids():
            raise NotStored(f"{plan.name} has no evaluation {wanted!r}. It may have been pruned.")
        return archive.scorecard(wanted)

    stopped = _refused_early(plan, archive, decision)
    if stopped and evaluation in (None, stopped.evaluation):
        scorecard = with_verdicts(with_todays_misses(plan, archive, stopped), plan.settings)
        compared = (archive.note(stopped.evaluation, "decision", Decision) or decision).baselines
        decision = replace(decision, scorecard=scorecard, comparison=next(iter(compared), None), baselines=compared)
    if evaluation is None and scorecard is None:
        evaluation = newest_evaluation(archive, plan)
    if evaluation and not (scorecard and scorecard.evaluation == evaluation):
        scorecard = with_verdicts(with_todays_misses(plan, archive, stored(evaluation)), plan.settings)
    if scorecard and against == scorecard.evaluation:
        raise BadInput("An evaluation cannot be compared with itself. Choose two different ones.")
    return Dossier(plan, archive, decision, scorecard, stored(against) if against else None)


def _refused_early(plan: Plan, archive: Archive, decision: Decision) -> Scorecard | None:
    """The run that stopped early, if that is why the gate refuses."""
    card = decision.scorecard
    if (card and card.stopped_early) or not any(each.kind == "setback" for each in decision.gate.findings):
        return None
    runs = [each.run for each in setbacks_since(plan, archive.store, card.measured_at if card else None)[:1]]
    found = (archive.scorecard(run) for run in runs if run and archive.is_finished(run))
    return next((each for each in found if each.stopped_early), None)


def newest_evaluation(archive: Archive, plan: Plan) -> str | None:
    """The id of the newest finished run of the system as it is now, even if it is only a preview."""
    return next((run.id for run in archive.runs_of(plan) if archive.is_finished(run.id)), None)


@lru_cache(maxsize=6)
def _results(store: Store, ecosystem: str, evaluation: str, _tag: str) -> Results:
    archive = Archive(store, ecosystem)
    return Results(archive, archive.scorecard(evaluation), RUNS_SHOWN)


@lru_cache(maxsize=4)
def _table(results: Results, claims_metrics: tuple[str, ...]) -> CaseTable:
    return CaseTable(results, claims_metrics)


@lru_cache(maxsize=1024)
def _summary(store: Store, ecosystem: str, evaluation: str, _tag: str) -> Scorecard:
    return replace(Archive(store, ecosystem).scorecard(evaluation), miss_rate={}, flaky=[])
