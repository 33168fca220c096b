"""One run as every page, report and table shows it: its own verdict, with the evidence beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from msgspec.structs import replace

from eco_eval.errors import BadInput, NotStored
from eco_eval.gate.assess import with_todays_misses
from eco_eval.gate.decision import Decision, decision_of
from eco_eval.gate.evidence import setbacks_since
from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.promotion.changes import serving_diff
from eco_eval.promotion.ledger import Ledger, read_ledger
from eco_eval.reports.case_index import ResultIndex
from eco_eval.reports.case_view import CaseView, claims_metrics
from eco_eval.reports.scorecard import RunVerdict, deciding_first
from eco_eval.reports.side_by_side import side_by_side
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import CHAMPION, Comparison
from eco_eval.results.results import Results
from eco_eval.results.scorecard import Scorecard
from eco_eval.store import Store

TREND_LENGTH = 20


@dataclass
class RunView:
    """Everything is read from the store when it is first needed."""

    plan: Plan
    archive: Archive
    today: Decision
    """The gate's answer on the system as it is now."""
    evaluation: str | None
    """The run that is shown, which may be of another candidate. None when nothing has been measured."""
    was_asked_for: bool = False
    """Whether the reader asked for this run, and not for the system as it is now."""
    against: Scorecard | None = None
    """The evaluation that the reader chose to compare with, in place of the champion's."""

    @property
    def counts(self) -> bool:
        """Whether the run that is shown is the one that the gate goes by."""
        return self._counts(self.evaluation)

    @property
    def is_of_current_system(self) -> bool:
        return self.counts or any(run.id == self.evaluation for run in self.archive.runs_of(self.plan))

    @cached_property
    def verdict(self) -> RunVerdict:
        """The run's own."""
        return self.verdict_on(self.evaluation) if self.evaluation else RunVerdict(self.today)

    @property
    def heading(self) -> RunVerdict:
        """The answer to what the reader asked. An earlier run never answers for the system as it is now."""
        return self.verdict if self.was_asked_for or self.counts else RunVerdict(self.today)

    @property
    def candidate(self) -> str:
        """The candidate that the heading is about."""
        return self.card.candidate if self.was_asked_for else self.plan.candidate.key

    @property
    def remark(self) -> str:
        """What a reader must know of how the run, its verdict and the gate's answer hang together."""
        if not self.evaluation:
            return ""
        if not self.counts:
            changed = ", ".join(self.plan.candidate.changed_since(self.card.evaluated))
            since = f" Changed since then: {changed}." if changed else ""
            what = f"{'a preview' if self.card.preview else 'an earlier run'} of {self.card.candidate}"
            if self.was_asked_for:
                return f"This is {what}, with the verdict that it got. The gate does not go by it now.{since}"
            return f"The gate does not go by these figures: they are from {what}.{since}"
        if self.verdict.decision is not self.today and self.verdict.decision.gate.findings:
            return "The gate compares with this baseline only when it is given it too. Without it, it finds no fault."
        then = RunVerdict(decision_of(self.archive, self.evaluation), is_current=False)
        if then.label == self.verdict.label or any(each.kind == "undecided" for each in then.decision.gate.findings):
            return ""
        return f"This is the gate's answer today. When the run ended, it was: {then.headline()}"

    def verdict_on(self, run_id: str) -> RunVerdict:
        """The gate's answer if it goes by this run, and otherwise what was decided when the run ended."""
        if not self._counts(run_id):
            return RunVerdict(decision_of(self.archive, run_id), is_current=False)
        if self.today.gate.findings or _other_baselines(self.today):
            return RunVerdict(self.today)
        # The run may have met a baseline that the gate was not given now. What it found there still stands.
        others = _other_baselines(then := decision_of(self.archive, run_id))
        found = (each.step for each in then.gate.findings if each.kind in ("regression", "no_comparison"))
        stands = others and (not then.gate.findings or any(step != "fix_or_override" for step in found))
        return RunVerdict(then if stands else self.today)

    @cached_property
    def scorecard(self) -> Scorecard | None:
        """Its metrics are as its verdict saw them. Its cases miss by today's thresholds."""
        if not (self.evaluation and (decided := self.verdict.decision.scorecard)):
            return None
        if decided is self.today.scorecard or decided.marks == self.plan.settings.thresholds:
            return decided
        stored = self.archive.scorecard(self.evaluation)
        return replace(with_todays_misses(self.plan, self.archive, stored), metrics=decided.metrics)

    @property
    def card(self) -> Scorecard:
        """The scorecard, where there must be one."""
        assert self.scorecard is not None
        return self.scorecard

    @cached_property
    def case_metrics(self) -> list[str]:
        """The metrics that each case has a score on, those that decided first."""
        scored = {name for stored in self.card.scores for name in stored.metrics}
        return [name for name in deciding_first(self.card, self.verdict.deciding) if name in scored]

    @cached_property
    def comparison(self) -> Comparison | None:
        """With the first baseline of its verdict. The champion is shown against the one that it replaced."""
        if not (self.evaluation and self.scorecard):
            return None
        if self.against:
            return side_by_side(self.plan, self.archive, self.against, self.scorecard)
        found = self.verdict.decision.comparison
        if found and found.role == CHAMPION and found.baseline_evaluation == self.evaluation:
            found = decision_of(self.archive, self.evaluation).comparison
        if found and found.marks != self.plan.settings.thresholds and (other := self._results_of(found)):
            again = side_by_side(self.plan, self.archive, other.scorecard, self.scorecard)
            return replace(found, broken=again.broken, fixed=again.fixed)
        return found

    @property
    def comparisons(self) -> list[Comparison]:
        """`comparison`, and those with the verdict's further baselines."""
        further = [] if self.against else self.verdict.decision.baselines[1:]
        return [each for each in (self.comparison, *further) if each]

    @cached_property
    def results(self) -> Results:
        return _results(self.archive.store, self.plan.name, self.card.evaluation, self._tags[self.card.evaluation])

    @cached_property
    def baseline(self) -> Results | None:
        """The other side of `comparison`, if it is among this ecosystem's runs."""
        return self._results_of(self.comparison) if self.comparison else None

    @cached_property
    def index(self) -> ResultIndex:
        return _index(self.results, claims_metrics(self.plan))

    def cases(self, cases: Sequence[Case] | None = None, with_baseline: bool = False) -> Iterator[CaseView]:
        """These cases in the order given, or else all of them."""
        for result in self.results if cases is None else self.results.of(cases):
            name = result.case.name
            earlier = self.baseline.find(name) if with_baseline and self.baseline else None
            yield CaseView(self.plan, result, self.case_metrics, self.card.miss_rate[name], self.change(name), earlier)

    def case(self, name: str) -> CaseView | None:
        return next(self.cases([case for case in self.results.cases if case.name == name], with_baseline=True), None)

    @cached_property
    def groups(self) -> dict[str, set[str]]:
        """The names of the cases that a reader looks for first."""
        groups = {"failed": {name for name, rate in self.card.miss_rate.items() if rate}, "flaky": {*self.card.flaky}}
        if self.comparison and not self.comparison.obstacle:
            groups |= {"broken": {*self.comparison.broken}, "fixed": {*self.comparison.fixed}}
        if claims_metrics(self.plan) and self.index.scored.unsupported:
            groups["unsupported"] = self.index.scored.unsupported
        return groups

    def change(self, case: str) -> str | None:
        return next((group for group in ("broken", "fixed") if case in self.groups.get(group, ())), None)

    @cached_property
    def ledger(self) -> Ledger:
        return read_ledger(self.archive.store, self.plan.name)

    def role_of(self, comparison: Comparison) -> str:
        """What the other side is to the reader today."""
        champion = self.ledger.champion
        if comparison.role != CHAMPION and not self.against:
            return "baseline"
        if champion and champion.evaluation == comparison.baseline_evaluation:
            return "champion"
        return "other run" if self.against else "earlier champion"

    @property
    def baseline_role(self) -> str:
        return self.role_of(self.comparison) if self.comparison else "baseline"

    @property
    def serving_changes(self) -> str:
        if not self.baseline:
            return ""
        return serving_diff(self.baseline.scorecard.evaluated.serving, self.card.evaluated.serving)

    @property
    def evaluations(self) -> list[str]:
        """Every evaluation of the ecosystem, newest first."""
        return sorted(self._tags, reverse=True)

    def summary(self, evaluation: str) -> Scorecard:
        """An evaluation's scorecard without its cases."""
        return _summary(self.archive.store, self.plan.name, evaluation, self._tags[evaluation])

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

    def _counts(self, run_id: str | None) -> bool:
        return self.today.scorecard is not None and self.today.scorecard.evaluation == run_id

    @cached_property
    def _tags(self) -> dict[str, str]:
        """Each evaluation, with the store's tag of its scorecard: an id can come back after a store is emptied."""
        tags = self.archive.store.versions(f"{self.plan.name}/scorecards")
        return {key.rpartition("/")[2].removesuffix(".json"): tag for key, tag in tags.items()}

    def _results_of(self, comparison: Comparison) -> Results | None:
        tag = self._tags.get(comparison.baseline_evaluation)
        return _results(self.archive.store, self.plan.name, comparison.baseline_evaluation, tag) if tag else None


def view_run(
    plan: Plan,
    today: Decision,
    evaluation: str | None = None,
    against: str | None = None,
    *,
    store: Store | None = None,
    of_any_candidate: bool = False,
) -> RunView:
    """Show `evaluation`. By default that is the one that the gate decided on, or else the newest preview.

    If the current candidate has neither, `of_any_candidate` shows the newest evaluation of all.
    What is read is cached for as long as the same `store` object is given.
    """
    archive = Archive(store or plan.store, plan.name)
    for wanted in filter(None, (evaluation, against)):
        if wanted not in archive.evaluation_ids():
            raise NotStored(f"{plan.name} has no evaluation {wanted!r}. It may have been pruned, or never scored.")
    if stopped := _refused_early(plan, archive, today):
        today = replace(today, scorecard=stopped.scorecard, comparison=stopped.comparison, baselines=stopped.baselines)
    shown = evaluation or (today.scorecard.evaluation if today.scorecard else newest_evaluation(archive, plan))
    if of_any_candidate and not shown:
        shown = next(iter(archive.evaluation_ids()), None)
    if against and against == shown:
        raise BadInput("An evaluation cannot be compared with itself. Choose two different ones.")
    return RunView(plan, archive, today, shown, bool(evaluation), archive.scorecard(against) if against else None)


def newest_evaluation(archive: Archive, plan: Plan) -> str | None:
    """The id of the newest finished run of the system as it is now, even if it is only a preview."""
    return next((run.id for run in archive.runs_of(plan) if archive.is_finished(run.id)), None)


def _refused_early(plan: Plan, archive: Archive, today: Decision) -> Decision | None:
    """The decision on the run that stopped early, if that is why the gate refuses."""
    card = today.scorecard
    if (card and card.stopped_early) or not any(each.kind == "setback" for each in today.gate.findings):
        return None
    runs = [each.run for each in setbacks_since(plan, archive.store, card.measured_at if card else None)[:1]]
    found = (decision_of(archive, run) for run in runs if run and archive.is_finished(run))
    return next((each for each in found if each.scorecard and each.scorecard.stopped_early), None)


def _other_baselines(decision: Decision) -> list[Comparison]:
    return [
        each for each in decision.baselines + decision.peaks if each.role in ("the baseline", "an earlier baseline")
    ]


@lru_cache(maxsize=6)
def _results(store: Store, ecosystem: str, evaluation: str, _tag: str) -> Results:
    archive = Archive(store, ecosystem)
    return Results(archive, archive.scorecard(evaluation))


@lru_cache(maxsize=4)
def _index(results: Results, claims_metrics: tuple[str, ...]) -> ResultIndex:
    return ResultIndex(results, claims_metrics)


@lru_cache(maxsize=1024)
def _summary(store: Store, ecosystem: str, evaluation: str, _tag: str) -> Scorecard:
    return replace(Archive(store, ecosystem).scorecard(evaluation), miss_rate={}, flaky=[])
