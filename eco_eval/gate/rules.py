"""The gate's rules. Each reads the evidence, and gives a finding for every reason not to ship that it sees."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import islice
from math import floor

from eco_eval.gate.baseline import EARLIER_CHAMPION
from eco_eval.gate.decision import Finding, FindingKind
from eco_eval.gate.evidence import Evidence
from eco_eval.gate.runs import has_expired, is_rescorable
from eco_eval.gate.settled import unsettled
from eco_eval.messages import Step
from eco_eval.plan.plan import Plan
from eco_eval.results.comparison import CHAMPION, Comparison, Contrast, Role
from eco_eval.results.scorecard import Metric
from eco_eval.results.thresholds import DUST, explain, judged_slice, with_their_slices
from eco_eval.run.dependencies import UNRECORDED, DependencyLog, how_to_ignore, in_words
from eco_eval.run.limits import scoring_fault, target_fault
from eco_eval.run.records import Run
from eco_eval.scorers.abstention import Abstention
from eco_eval.scorers.base import SHOULD_HAVE_REFUSED
from eco_eval.spec.config import FULL_REPLICATES
from eco_eval.wording import some

Rule = Callable[[Evidence], Iterator[Finding]]
FEWEST_TO_ABSTAIN = 5
AFTER_A_SETBACK: dict[str, Step] = {"worse": "fix_or_run_in_full", "smoke": "fix_and_run", "unmeasured": "resume"}


def was_evaluated(evidence: Evidence) -> Iterator[Finding]:
    plan, archive = evidence.plan, evidence.archive
    if evidence.scorecard or evidence.setbacks:
        return
    runs = list(archive.runs_of(plan))
    if any(not run.preview for run in runs):
        yield Finding("unmeasured", f"the run of {plan.candidate.key} has not finished", "resume")
        return
    last = next(archive.full_evaluations(plan.candidate.hash), None) or next(archive.full_evaluations(), None)
    if last:
        yield _out_of_date(evidence, last)
    else:
        where = ", only a preview" if runs else f" in {archive.store.url}"
        yield Finding("no_evaluation", f"there is no evaluation of {plan.candidate.key}{where}", "run")


def _out_of_date(evidence: Evidence, last: Run) -> Finding:
    """Names what has changed since the last evaluation, and the least that must be run."""
    plan, log = evidence.plan, DependencyLog(evidence.plan, evidence.archive.store)
    parts, changes = plan.candidate.changed_since(last.candidate), log.changes_since(last.id)
    if not parts or changes == [UNRECORDED]:
        text = f"the evaluation of {last.candidate.key} is out of date: {in_words(changes)}"
    else:
        text = f"there is no evaluation of {plan.candidate.key}"
        text += ", only a preview" if any(evidence.archive.runs_of(plan)) else ""
        text += f": its {' and '.join(parts)} changed since {last.candidate.key}"
        text += f" ({in_words(changes)})" if changes else ""
    needs_no_calls = (
        "golden set" not in parts and is_rescorable(plan, log, last) and not has_expired(plan, last.started)
    )
    text += "" if parts else how_to_ignore(changes)
    return Finding("no_evaluation", text, "rescore" if needs_no_calls else "run", fields={"changed": ", ".join(parts)})


def is_up_to_date(evidence: Evidence) -> Iterator[Finding]:
    if evidence.scorecard and evidence.changes_since:
        text = f"this evaluation is out of date already: {in_words(evidence.changes_since)}"
        yield Finding("no_evaluation", text + how_to_ignore(evidence.changes_since), "run")


def had_no_setback(evidence: Evidence) -> Iterator[Finding]:
    """A failure after the evaluation cancels its pass."""
    for setback in evidence.setbacks[:1]:
        text, step = setback.text.rstrip("."), AFTER_A_SETBACK[setback.kind]
        if scorecard := evidence.scorecard:
            text = f"since the evaluation of {scorecard.measured_at:%Y-%m-%d %H:%M} UTC, {text}"
            text += ". The gate refuses until a full run passes"
        yield Finding("setback" if setback.kind == "worse" else setback.kind, text, "run" if scorecard else step)


def is_recent(evidence: Evidence) -> Iterator[Finding]:
    plan, scorecard = evidence.plan, evidence.scorecard
    if scorecard and plan.max_age and has_expired(plan, scorecard.measured_at):
        why = ", since a remote target without serving.build can change without notice" if plan.is_opaque else ""
        yield Finding(
            "no_evaluation",
            f"the evaluation of {scorecard.measured_at:%Y-%m-%d %H:%M} UTC has expired: evidence counts for "
            f"{plan.max_age / timedelta(days=1):.3g} days (max_age){why}",
            "run",
        )


def was_measured(evidence: Evidence) -> Iterator[Finding]:
    if not (scorecard := evidence.scorecard):
        return
    plan, allowed = evidence.plan, evidence.plan.settings.max_error_rate
    if fault := target_fault(
        scorecard.target_error_rate, scorecard.first_target_error, scorecard.wrong_builds, allowed
    ):
        yield Finding("unmeasured", fault)
    if scorecard.judge and not scorecard.judge.measured:
        yield Finding("unmeasured", f"the judge could not be checked: {scorecard.judge.reason.rstrip('.')}")
    explained = set()
    for name, metric in scorecard.metrics.items():
        if fault := scoring_fault(name, metric.error_rate, metric.first_error, allowed):
            if metric.first_error not in explained:
                explained.add(metric.first_error)
                yield Finding("unmeasured", fault)
        elif name in plan.preferences:
            continue  # it needs a baseline, and has a rule of its own
        elif not metric.scored and (metric.verdict or name in plan.settings.slice_thresholds):
            yield Finding("unmeasured", f"no case was scored on {name}")
    if not (
        explained or plan.preferences or any(metric.scored or metric.verdict for metric in scorecard.metrics.values())
    ):
        yield Finding("unmeasured", "no case was scored on any metric")


def rests_on_more_than_a_preference(evidence: Evidence) -> Iterator[Finding]:
    """With nothing to be preferred to, a preference says nothing about the candidate."""
    plan, scorecard = evidence.plan, evidence.scorecard
    if not (plan.preferences and scorecard) or any(
        scorecard.metrics[name].scored for name in plan.scorer_of.keys() - set(plan.preferences)
    ):
        return
    is_compared = any(
        each.metrics or each.obstacle or each.unpaired or each.same_system for each in evidence.comparisons
    )
    if not is_compared and (evidence.comparisons or not evidence.champion.baselines(evidence.archive)):
        text = f"{plan.preferences[0]} needs a baseline to compare with, and no other metric was scored"
        yield Finding("unmeasured", text, "name_baseline", metric=plan.preferences[0])


def passed_the_smoke_gate(evidence: Evidence) -> Iterator[Finding]:
    if evidence.scorecard and evidence.smoke and not evidence.smoke.passed:
        yield Finding("smoke", f"the smoke gate failed: {evidence.smoke.reason}")


def has_a_sound_judge(evidence: Evidence) -> Iterator[Finding]:
    if evidence.scorecard and (judge := evidence.scorecard.judge) and judge.measured and not judge.passed:
        yield Finding("judge", f"the judge check failed: {judge.reason.rstrip('.')}")


def meets_its_thresholds(evidence: Evidence) -> Iterator[Finding]:
    """The newest run must also meet them by itself, so that good earlier runs cannot make up for a bad one."""
    if not (scorecard := evidence.scorecard) or scorecard.stopped_early:
        return
    missed = set()
    for metrics, which in ((scorecard.metrics, ""), (scorecard.newest, "in the newest run, ")):
        for whole in metrics:
            for name, metric in with_their_slices({whole: metrics[whole]}):
                if metric.verdict in ("fail", "inconclusive") and name not in missed:
                    missed.add(name)
                    text = which + explain(name, metric)
                    kind: FindingKind = "threshold"
                    if name in evidence.plan.implied:
                        kind, text = "default_threshold", f"{text} (a default; set your own in evaluation.thresholds)"
                    yield Finding(kind, text, fields={"figure": name}, metric=whole)


def abstains_when_it_should(evidence: Evidence) -> Iterator[Finding]:
    """The cases that ask for it are usually too few to move the mean, so a system that never abstains would pass."""
    plan, scorecard, settings = evidence.plan, evidence.scorecard, evidence.plan.settings
    limited = (settings.thresholds.keys() - plan.implied) | settings.slice_thresholds.keys()
    for scorer in plan.scorers:
        if scorecard and isinstance(scorer, Abstention) and scorer.gated and scorer.id not in limited:
            names = [case.name for case in plan.golden.cases if scorer.reader.should_abstain(case)]
            answered = sum(
                scorecard.case_causes.get(name) == SHOULD_HAVE_REFUSED and scorecard.miss_rate[name] > 0.5
                for name in names
            )
            if answered >= FEWEST_TO_ABSTAIN and answered > len(names) / 2:
                text = f"it answered {answered} of the {len(names)} cases on which it should abstain"
                yield Finding(
                    "default_threshold", f"{text} (to allow that, give {scorer.id} a threshold)", metric=scorer.id
                )


def passes_time_after_time(evidence: Evidence) -> Iterator[Finding]:
    """The thresholds on `pass_k`. The newest run must meet them by itself too, if it has enough replicates."""
    if not (scorecard := evidence.scorecard) or scorecard.preview:
        return
    for name, by_k in evidence.plan.settings.pass_k_thresholds.items():
        for k, least in by_k.items():
            pooled, newest = (
                metrics[name].pass_k.get(str(k)) if name in metrics else None
                for metrics in (scorecard.metrics, scorecard.newest)
            )
            # Copies of one recorded output always agree, so they say nothing about repeating it.
            if pooled is None or scorecard.reused_outputs:
                fix = f"That needs a run with {k} replicates or more, and scores of only 0 and 1"
                if pooled is not None:
                    fix = "Record an output for every replicate of each case"
                yield Finding("unmeasured", f"it is not known how often {name} passes {k} times in a row. {fix}")
            elif (chance := pooled if newest is None else min(pooled, newest)) < least - DUST:
                text = f"{name} passes {k} times in a row on {chance:.1%} of cases, below its threshold of {least:.1%}"
                yield Finding("threshold", f"{text}. Fix the cases that miss in any replicate", metric=name)


def is_no_preview(evidence: Evidence) -> Iterator[Finding]:
    plan, scorecard = evidence.plan, evidence.scorecard
    if scorecard and scorecard.stopped_early:
        yield Finding(
            "setback", f"{scorecard.stopped_early}. That saved {scorecard.calls_saved:,} calls", "run_in_full"
        )
    elif scorecard and (scorecard.preview or scorecard.replicates < plan.settings.fewest_replicates):
        yield Finding(
            "no_evaluation",
            f"{scorecard.cases} cases × {scorecard.replicates} is only a preview of the configured "
            f"{len(plan.golden.cases)} × {plan.settings.most_replicates}",
            "run",
        )


def can_be_compared(evidence: Evidence) -> Iterator[Finding]:
    for comparison in (each for each in evidence.comparisons + evidence.peaks if not each.is_with_itself_as_champion):
        lead = f"there is no comparison with {comparison.role}"
        if comparison.obstacle:
            yield Finding(
                "no_comparison",
                f"{lead}: {comparison.obstacle}",
                "rescore" if comparison.needs_scores else _way_to_accept(comparison),
            )
        for name, why in comparison.unpaired.items():
            if name in evidence.plan.gated and not comparison.obstacle:
                step = _way_to_accept(comparison) if name in comparison.vanished else "run"
                yield Finding("no_comparison", f"{lead} on {name}: {why}", step, metric=name)


def has_an_opponent(evidence: Evidence) -> Iterator[Finding]:
    """A threshold on a preference has not been met while there is nothing to be preferred to."""
    settings = evidence.plan.settings
    for name in evidence.plan.preferences if evidence.scorecard else ():
        has_threshold = name in settings.thresholds or name in settings.slice_thresholds
        if has_threshold and not evidence.champion.baselines(evidence.archive):
            text = f"{name} has a threshold, and there is no champion or baseline to compare with"
            yield Finding("no_comparison", text, "first_release", metric=name)


def was_compared_on_its_packages(evidence: Evidence) -> Iterator[Finding]:
    """A commit that borrowed today's version of a package which the system uses was not the older system."""
    for commit in (each.commit for each in evidence.baselines):
        if commit and commit.repinned and evidence.scorecard:
            used = DependencyLog(evidence.plan, evidence.archive.store).of(evidence.scorecard.evaluation).of_system()
            # Node cannot be watched, so each of its packages counts as used.
            if names := [name for name in commit.repinned if "/" in name or used.find("package", name)]:
                yield Finding(
                    "no_comparison",
                    f"{some(commit.changed_locks)} changed for {some(names)}, but the baseline ran with today's "
                    "packages. Have `setup` install the commit's own, as in `setup: uv sync` or `setup: npm ci`. "
                    "If the system is not installed from that list, add it to `ignore`",
                )


def did_not_regress(evidence: Evidence) -> Iterator[Finding]:
    """The champion itself is compared with its scores at promotion, since a remote system can get worse."""
    for comparison in evidence.comparisons:
        whose = "its own score at promotion" if comparison.is_with_itself_as_champion else comparison.role
        for each in comparison.regressions_to_tell:
            yield _regression(comparison, each, f"{each.name} regressed against {whose}, {each.how_far}")


def did_not_slide(evidence: Evidence) -> Iterator[Finding]:
    """Falls that are each within the tolerance may not add up to one that is beyond it."""
    told = {name for comparison in evidence.comparisons for name in comparison.regressions}
    for peak in evidence.peaks:
        for each in (each for each in peak.regressions_to_tell if each.metric not in told):
            change = f"by {-each.found.gain:.3f} since {peak.role}, {peak.baseline}"
            text = f"{each.name} has slid in small steps, {change}, which is beyond its tolerance"
            yield _regression(peak, each, text)


def _regression(comparison: Comparison, fall: Contrast, text: str) -> Finding:
    fields = {"figure": fall.name, "against": comparison.role}
    return Finding("regression", text, _way_to_accept(comparison), fields=fields, metric=fall.metric)


def cannot_slide_unseen(evidence: Evidence) -> Iterator[Finding]:
    """Where nothing says whether the tolerance has been spent already, only a threshold can stop a slide.

    That is so with a git baseline and an empty store. The threshold is in the repository, which every run shares.
    """
    plan, baselines, scorecard = evidence.plan, evidence.baselines, evidence.scorecard
    if not (scorecard and baselines) or any(each.peaks is not None for each in baselines):
        return
    for comparison in evidence.comparisons:
        for fall in comparison.tolerated_to_tell:
            if fall.metric not in comparison.regressions:
                yield from _unless_held(plan, scorecard.metrics[fall.metric], fall, comparison.role)


def _unless_held(plan: Plan, metric: Metric, fall: Contrast, role: Role) -> Iterator[Finding]:
    """Refuses a tolerated fall that no threshold keeps from recurring, and offers the threshold that would."""
    settings, found, name, label = plan.settings, fall.found, fall.metric, fall.label
    sign = -1 if found.lower_is_better else 1
    limit = sign * floor(round(100 * (sign * found.baseline - found.tolerance), 6)) / 100
    threshold = settings.slice_thresholds.get(name, {}).get(label) if label else settings.thresholds.get(name)
    room = sign * (limit - (float(found.lower_is_better) if threshold is None else threshold))
    # A preference is measured against each new baseline, so no threshold holds it in place.
    if room <= found.band + DUST and name not in plan.preferences:
        return
    text = (
        f"{fall.name} is {-found.gain:.3f} worse than {role}. That is within its tolerance, but this store cannot tell "
        "whether earlier changes have spent it. "
    )
    # All the values of a label share one threshold.
    values = metric.slices.get(label, {}).values() if label else ()
    verdicts = {judged_slice(metric, each, limit, settings).verdict for each in values}
    if name in plan.preferences or verdicts & {"fail", "inconclusive"}:
        text += "Fix it, or keep that history in a baseline file, written after each run with `--baseline`"
        yield Finding("regression", text, metric=name)
    else:
        setting = f"`slice_thresholds: {{{name}: {{{label}: {limit:g}}}}}`" if label else f"its threshold to {limit:g}"
        text += f"Set {setting}, so that such falls cannot add up"
        yield Finding("regression", text, fields={"threshold": f"{limit:g}"}, metric=name)


def _way_to_accept(comparison: Comparison) -> Step:
    return "fix_or_override" if comparison.role in (CHAMPION, EARLIER_CHAMPION) else "newer_baseline"


def has_enough_replicates(evidence: Evidence) -> Iterator[Finding]:
    """An `auto` run stops when the verdict is settled, which a new threshold or champion can undo."""
    plan, scorecard = evidence.plan, evidence.scorecard
    if plan.settings.replicates != "auto" or not scorecard or scorecard.preview:
        return
    if not any([*was_measured(evidence), *meets_its_thresholds(evidence), *did_not_regress(evidence)]):
        for name in islice(
            unsettled(plan, scorecard.metrics, evidence.comparisons, scorecard.replicates, evidence.rechecks), 1
        ):
            text = f"{name} is too close to call with {scorecard.replicates} of {FULL_REPLICATES} replicates"
            yield Finding("no_evaluation", text, "run")


def was_not_withdrawn(evidence: Evidence) -> Iterator[Finding]:
    champion = evidence.champion
    candidate = evidence.scorecard.evaluated if evidence.scorecard else evidence.plan.candidate
    for release in [each for each in champion.withdrawn if champion.forbids(candidate, each)][:1]:
        text = f"this was rolled back as version {release.version}, with the same serving config"
        yield Finding("withdrawn", text, "override")


RULES: list[Rule] = [
    was_evaluated,
    is_up_to_date,
    had_no_setback,
    is_recent,
    was_measured,
    rests_on_more_than_a_preference,
    passed_the_smoke_gate,
    has_a_sound_judge,
    meets_its_thresholds,
    abstains_when_it_should,
    passes_time_after_time,
    is_no_preview,
    can_be_compared,
    has_an_opponent,
    was_compared_on_its_packages,
    did_not_regress,
    did_not_slide,
    cannot_slide_unseen,
    has_enough_replicates,
    was_not_withdrawn,
]
"""The most serious rule comes first, since the first finding is the headline."""
