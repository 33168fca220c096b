"""Call and score a few cases at once, to see what a change does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.plain_text import folded
from eco_eval.gate.runs import RunOptions
from eco_eval.golden.case import Case
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.reports.case_view import CaseLine, CaseView, mean_of
from eco_eval.reports.scorecard import in_order
from eco_eval.results.results import CaseResult, read_cases
from eco_eval.run.dependencies import DependencyLog
from eco_eval.run.engine import Engine
from eco_eval.run.limits import scoring_fault, target_fault
from eco_eval.run.log import TrialLog, sample_of
from eco_eval.run.scoring import stored_scores
from eco_eval.run.sources import target_source
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem
from eco_eval.spec.validation import suggest
from eco_eval.store.memory import MemoryStore


class Tried(msgspec.Struct, dict=True):
    """The outputs and scores of `try_cases`. They are not stored, and the gate does not use them."""

    ecosystem: str
    replicates: int
    scores: dict[str, float | None]
    """Each metric's mean over these cases."""
    cases: list[CaseLine]
    results: list[CaseResult]
    unmeasured: list[str]
    """Why too much went wrong for the scores to mean anything."""

    @cached_property
    def views(self) -> list[CaseView]:
        """The cases as the terminal shows them. They are no part of the JSON."""
        return []


def try_cases(
    folder: EcosystemLike,
    *,
    cases: Sequence[str] = (),
    failed: bool = False,
    labels: Mapping[str, str] | None = None,
    replicates: int | None = None,
) -> Tried:
    """Try the named cases, those that last failed, or those with these labels; by default all. Nothing is stored."""
    ecosystem = load_ecosystem(folder)
    with replace(ecosystem.code, is_interactive=True) as code:
        return _try(compile_plan(replace(ecosystem, code=code)), cases, failed, labels, replicates)


def _try(
    plan: Plan, cases: Sequence[str], failed: bool, labels: Mapping[str, str] | None, replicates: int | None
) -> Tried:
    RunOptions(replicates).shape(plan)
    chosen, replicates = _choose(plan, cases, failed, labels or {}), replicates or plan.settings.fewest_replicates
    batch = TrialLog(MemoryStore(), "try", plan.ecosystem.serving, sample_of(chosen, len(chosen)), replicates).batch()
    plan.check_judge()
    with plan.session(batch.log.store) as session:
        engine = Engine.of(plan, session, target_source(plan, session), plan.scorers)
        # No record is kept of it, but the earlier runs stay valid through whatever the system rewrites.
        with DependencyLog(plan, plan.store).recording(None, calls=True) as engine.before_storing:
            engine.run([batch])
    results = list(read_cases([batch], stored_scores(plan, None)))
    scores = {name: _mean(results, name) for name in plan.scorer_of}
    short = [name for name, mean in scores.items() if mean is not None and plan.is_miss(name, mean)]
    metrics = in_order(scores, short, plan.settings.thresholds, [scorer.id for scorer in plan.scorers])
    views = [CaseView.alone(plan, result, metrics) for result in results]
    builds = sum(trial.wrong_build for trial in batch.trials()) if "build" in plan.ecosystem.serving else 0
    lines = [view.line for view in views]
    tried = Tried(plan.name, replicates, scores, lines, results, _faults(plan, results, builds))
    tried.views.extend(views)
    return tried


def _choose(plan: Plan, names: Sequence[str], failed: bool, labels: Mapping[str, str]) -> list[Case]:
    chosen = plan.golden.cases
    if names or failed:
        from eco_eval.api.browsing import no_such_case, view_of

        known, wanted = [case.name for case in chosen], set(names)
        if unknown := sorted(wanted - set(known)):
            raise no_such_case(unknown[0], known, plan.golden.source)
        if failed:
            wanted |= view_of(plan.ecosystem).groups["failed"]
        chosen = [case for case in chosen if case.name in wanted]
    for label, value in labels.items():
        values = sorted({each for case in plan.golden.cases for each in case.label_values(label)})
        if not values:
            known = sorted({name for case in plan.golden.cases for name in case.labels})
            raise BadInput(f"No case has the label {label}. {suggest(label, known)}")
        if folded(value) not in map(folded, values):
            raise BadInput(f"No case has {label}={value}. {suggest(value, values[:200])}")
        chosen = [case for case in chosen if folded(value) in map(folded, case.label_values(label))]
    return chosen


def _mean(results: Sequence[CaseResult], metric: str) -> float | None:
    """The metric's mean, with the cases weighted as on a scorecard."""
    means = [
        (mean, max(attempt.scores[metric].weight for attempt in result.attempts))
        for result in results
        if (mean := mean_of(attempt.scores[metric].value for attempt in result.attempts)) is not None
    ]
    return sum(mean * weight for mean, weight in means) / sum(weight for _, weight in means) if means else None


def _faults(plan: Plan, results: Sequence[CaseResult], wrong_builds: int) -> list[str]:
    attempts, allowed = [attempt for result in results for attempt in result.attempts], plan.settings.max_error_rate
    errors = [attempt.error for attempt in attempts if attempt.error is not None]
    faults = [target_fault(len(errors) / len(attempts), errors[0], wrong_builds, allowed)] if errors else []
    for scorer in plan.scorers:
        if errors := [error for attempt in attempts if (error := attempt.scores[scorer.id].error)]:
            faults.append(scoring_fault(scorer.id, len(errors) / len(attempts), errors[0], allowed))
    return [fault for fault in faults if fault]
