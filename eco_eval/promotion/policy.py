"""Decides how far a candidate is promoted: not at all, or to dev, staging or prod.

Each further attempt to beat a champion needs a clearer lead, so that retrying does not win.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from math import ceil

import msgspec

from eco_eval.gate.decision import Decision, Finding
from eco_eval.plan.plan import Plan
from eco_eval.promotion.ledger import STAGES, Check, Stage
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.stats import RULE_OF_THREE
from eco_eval.stats.better import Difference
from eco_eval.store import Store
from eco_eval.store.keys import Key

ABOUT_THE_CHAMPION = ("regression", "no_comparison", "withdrawn")
"""The findings that an override waives."""
REFUSED_IN_ANY_MODE = ("unmeasured", "no_evaluation", "setback", "smoke", "judge", "withdrawn")
FIRST_LEVEL, LEAST_LEVEL, USUAL_TRIES = 0.04, 0.003, 20


class Promotion(msgspec.Struct, kw_only=True):
    """The outcome. `stage` is None when the candidate was refused."""

    stage: Stage | None = None
    version: int | None = None
    quality: float | None = None
    checks: list[Check]
    """What stopped it, or else what it passed and what the gate flagged."""
    reasons: list[str] = []
    """The checks, as the terminal words them."""
    candidate: str
    reached: bool = False
    """Whether it got as far as was asked."""
    unmeasured: bool = False
    attempt: int | None = None
    """Which try at beating the champion this was."""
    changes: list[str] = []
    """What has changed about the cases, thresholds, metrics and rules since the champion's promotion."""
    notes: list[str] = []
    """The calls that were made before deciding, and what MLflow does not show yet."""

    def __post_init__(self) -> None:
        self.reasons = [check.text for check in self.checks]

    @classmethod
    def not_as_reviewed(cls, candidate: str, change: str) -> "Promotion":
        """The refusal of a request that was made before something changed."""
        return cls(checks=[_failed("not_as_reviewed", f"{change}. Review it first")], candidate=candidate)

    @property
    def exit_code(self) -> int:
        return 0 if self.reached else 3 if self.unmeasured else 1


def rule_on(plan: Plan, decision: Decision, aim: Stage, override: str | None, attempt: int = 1) -> Promotion:
    """The highest stage up to `aim` that nothing stands in the way of."""
    scorecard, name = decision.scorecard, plan.quality
    quality = scorecard.metrics[name].median if scorecard and name in scorecard.metrics else None
    outcome = partial(Promotion, quality=quality, candidate=plan.candidate.key)
    refusals = list(_refusals(plan, decision, quality, override))
    if refusals or scorecard is None or quality is None:
        return outcome(checks=refusals, unmeasured=decision.gate.decision == "unmeasured")
    if decision.gate.mode == "block" and (below := _findings(decision, "default_threshold")):
        return outcome(stage="dev", checks=below)
    checks = []
    for reached, stage in pairwise(STAGES[: STAGES.index(aim) + 1]):
        checks = list(_quality_checks(plan, scorecard, stage))
        if stage == "prod":
            checks += _champion_checks(plan, decision, override, attempt)
        if obstacles := [check for check in checks if not check.passed]:
            return outcome(stage=reached, checks=obstacles)
    checks += [Check(each.kind, f"flagged by the gate: {each.worded({})}") for each in decision.gate.findings]
    checks += [Check(each.kind, each.worded({}).rstrip("."), each.step, "", each.fields) for each in decision.caveats]
    return outcome(stage=aim, checks=checks, reached=True)


def _failed(kind: str, problem: str) -> Check:
    return Check(kind, problem, passed=False)


def _failed_on(finding: Finding) -> Check:
    fields = finding.fields | ({"metric": finding.metric} if finding.metric else {})
    return Check(finding.kind, finding.problem, finding.step, finding.place, fields, passed=False)


def _findings(decision: Decision, *kinds: str) -> list[Check]:
    return [_failed_on(finding) for finding in decision.gate.findings if finding.kind in kinds]


def _refusals(plan: Plan, decision: Decision, quality: float | None, override: str | None) -> Iterator[Check]:
    for finding in decision.gate.findings:
        # Missing a default threshold does not refuse a candidate. It only keeps it in dev.
        refuses = not decision.gate.allow_deploy and finding.kind != "default_threshold"
        if (refuses or finding.kind in REFUSED_IN_ANY_MODE) and not (override and finding.kind in ABOUT_THE_CHAMPION):
            yield _failed_on(finding)
    if not (scorecard := decision.scorecard):
        return
    if scorecard.smoke is None:
        yield _failed("no_smoke_set", "promotion needs a smoke gate. Add evaluation.smoke_set")
    name = plan.quality
    if name in plan.preferences and not decision.comparison:
        problem = f"{name} cannot be the only reason for a first promotion. Add a metric that needs no champion"
        yield _failed("no_quality", problem)
    elif quality is None:
        hint = f". Set promotion.quality to one of: {', '.join(plan.tolerances)}"
        yield _failed("no_quality", f"its quality, {name}, was not measured{'' if name in plan.tolerances else hint}")
    if scorecard.judge and (least := plan.ecosystem.judge.min_agreement) is not None:
        agreement = scorecard.agreement.balanced_accuracy if scorecard.agreement else None
        if agreement is None:
            problem = "judge.min_agreement is set, and these outputs have too few labels to measure it"
            yield _failed("agreement", problem)
        elif agreement < least:
            problem = f"the judge agrees with people at {agreement:.3f}, below judge.min_agreement of {least:g}"
            yield _failed("agreement", problem)


def _quality_checks(plan: Plan, scorecard: Scorecard, stage: Stage) -> Iterator[Check]:
    """The worse of median and mean counts, over all the runs and in the newest."""
    rules = plan.ecosystem.config.promotion
    level = rules.production if stage == "prod" else rules.staging
    needed = {} if plan.quality in plan.preferences else {plan.quality: level}
    for name, floors in plan.floors.items():
        replaced = floors.gate is not None and name not in plan.implied  # by the user's own threshold
        if (least := getattr(floors, stage)) is not None and not replaced:
            needed.setdefault(name, least)
    for name, least in needed.items():
        values = [metrics[name].cautious for metrics in (scorecard.metrics, scorecard.newest) if name in metrics]
        if (value := min((each for each in values if each is not None), default=None)) is not None:
            yield _at_least(name, value, least, stage)
    if stage == "prod" and (cases := scorecard.metrics[plan.quality].cases) < rules.min_cases:
        yield _failed("too_few_cases", f"{cases} scored cases are fewer than the {rules.min_cases} needed for prod")


def _at_least(name: str, value: float, least: float, stage: Stage) -> Check:
    shown = f"{value:.3f}" if abs(value - least) >= 0.001 else f"{value:.6g}"
    problem = f"{name} {shown} {'meets' if value >= least else 'is below'} the {least:g} needed for {stage}"
    return Check("level", problem, fields={"metric": name, "stage": stage}, passed=value >= least)


def _champion_checks(plan: Plan, decision: Decision, override: str | None, attempt: int) -> list[Check]:
    if override:
        return [Check("override", f"the champion comparison was waived: {override}")]
    if findings := _findings(decision, *ABOUT_THE_CHAMPION):
        return findings
    if decision.comparison is None:
        return [Check("first_champion", "there is no champion yet")]
    if decision.comparison.same_system:
        return [Check("is_champion", "it is the champion already")]
    passed, problem = beats(plan, decision.comparison, attempt)
    return [Check("beats_champion", problem, passed=passed)]


def beats(plan: Plan, comparison: Comparison, attempt: int) -> tuple[bool, str]:
    """Whether a challenger in which nothing regressed takes the champion's place, and why."""
    rules, champion = plan.ecosystem.config.promotion, f"the champion {comparison.baseline}"
    found = comparison.metrics.get(rules.quality)
    if found is None or found.cases < rules.min_cases:
        return False, f"fewer than {rules.min_cases} cases were scored on {rules.quality} for both it and the champion"
    deciding = {
        name: each for name in plan.deciding if (each := comparison.metrics.get(name)) and each.cases >= rules.min_cases
    }
    for name, each in deciding.items():
        if each.is_gain(level_for(attempt) / len(deciding)):
            return True, f"it beats {champion} ({_lead(name, each, attempt)})"
    lead = _lead(rules.quality, found, attempt)
    if rules.beat is None:
        advice = ". Each further attempt needs a clearer lead: add cases or replicates" if found.improved else ""
        if 0 < found.gain <= found.tolerance:
            return False, f"it does not beat {champion} beyond the tolerance of {found.tolerance:g} ({lead})"
        return False, f"it does not beat {champion} beyond noise ({lead}){advice}"
    allowed = rules.beat.not_worse_than
    worst_case = found.worst_case_at(level_for(attempt)) if attempt > 1 else found.worst_case
    if worst_case <= allowed:
        return True, f"it is not worse than {champion} by more than {allowed:g} ({lead})"
    text = f"{found.cases} cases cannot rule out that it is {worst_case:.3f} worse than {champion}, "
    text += f"and {allowed:g} is allowed ({lead})"
    if found.cases < (fewest := ceil(RULE_OF_THREE / allowed)):
        text += f". Even identical answers need {fewest} cases for that bound"
    elif found.worst_case <= allowed:
        text += ". Each further attempt needs more certainty: add cases or replicates"
    return False, text


def _lead(name: str, found: Difference, attempt: int) -> str:
    band = f", noise band {found.band:.3f}" if found.band else ""
    return f"{found.difference:+.3f} on {name}, one-sided p = {found.p_better:.2g}{band}, attempt {attempt}"


def level_for(attempt: int) -> float:
    """The chance that this attempt may have of winning by luck."""
    return max(FIRST_LEVEL / attempt**3, LEAST_LEVEL * min(1, USUAL_TRIES / attempt) ** 2)


def count_as_attempts(store: Store, ecosystem: str, count: int) -> None:
    """Record attempts that were not runs, such as the variants that a sweep's winner was picked from."""
    with store.journal(Key.ATTEMPTS(ecosystem)) as append:
        append(msgspec.json.encode([datetime.now(UTC), count]) + b"\n")


def attempt_number(archive: Archive, champion: str, challenger: str) -> int:
    """How many full runs of challengers there have been between these two evaluations, the challenger's included.

    Runs are numbered, so one that was pruned still counts.
    """
    first, last = sorted((champion, challenger))
    reigning, configured = archive.scorecard(champion), archive.run(champion).candidate.system
    between = [archive.run(run_id) for run_id in archive.run_ids() if first < run_id <= last and run_id != champion]
    no_attempts = sum(
        (run.preview and not run.stopped_early)
        or run.newest_replicates is not None  # it rescores or completes an earlier run
        or not archive.is_finished(run.id)
        or (run.candidate.system == configured and archive.scorecard(run.id).measures_same_system(reigning))
        for run in between
    )
    others, until = (
        archive.store.replay(Key.ATTEMPTS(archive.ecosystem), tuple[datetime, int]),
        archive.run(last).started,
    )
    swept = sum(count for at, count in others if archive.run(first).started < at < until)
    return max(_number(last) - _number(first) - no_attempts, 1) + swept


def _number(run_id: str) -> int:
    return int(run_id.partition("-")[0])
