"""Runs the smoke gate: a few cases that must all pass offline, with no judge."""

from collections.abc import Iterator, Sequence
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.plain_text import folded
from eco_eval.golden.case import Case, parts_of
from eco_eval.masking import without_fragments
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session
from eco_eval.run.engine import Engine
from eco_eval.run.limits import require_measured, require_uninterrupted
from eco_eval.run.log import Batch, TrialLog, sample_of
from eco_eval.run.records import SmokeResult
from eco_eval.run.sources import target_source
from eco_eval.scorers.base import Sample
from eco_eval.scorers.by_turn import NEVER_REACHED, outputs_of, placed
from eco_eval.scorers.fields import Fields, same_value
from eco_eval.scorers.json_output import JsonMatch
from eco_eval.scorers.trajectory import Trajectory
from eco_eval.store.memory import MemoryStore


def run_smoke(plan: Plan, session: Session) -> SmokeResult:
    """Run the smoke set once, with `run_mode == "offline"`."""
    return run_smokes(plan, session, [plan.ecosystem.serving])[0]


def run_smokes(plan: Plan, session: Session, servings: Sequence[dict[str, Any]]) -> list[SmokeResult]:
    """The same under each of several serving configs, all at once."""
    if plan.smoke is None:
        problem = "there is no smoke_set. Add `smoke_set: FILE`, with a few cases that must always pass."
        raise BadInput(plan.ecosystem.source.fault(["evaluation"], problem))
    cases = plan.smoke.cases
    batches = [TrialLog(MemoryStore(), "smoke", each, sample_of(cases, len(cases)), 1).batch() for each in servings]
    Engine(session, target_source(plan, session, "offline")).run(batches, "Smoke gate")
    return [_result(cases, batch, conventional_fields(plan.scorers)) for batch in batches]


def _result(cases: Sequence[Case], batch: Batch, fields: Fields) -> SmokeResult:
    failures = {}
    trials = {trial.case: trial for trial in batch.trials()}
    if strangers := [trial for trial in trials.values() if trial.wrong_build]:
        require_measured("the smoke set", 0, strangers)
    require_uninterrupted([trial for trial in trials.values() if trial.interruption], len(trials), 0)
    for case in cases:
        trial = trials[case.name]
        if why := trial.error or "; ".join(_failures(case, trial.unmasked(), fields)):
            failures[case.name] = without_fragments(why, trial.masks)
    return SmokeResult(not failures, 1 - len(failures) / len(cases), len(cases), failures)


def _failures(case: Case, output: dict[str, Any], fields: Fields) -> Iterator[str]:
    for part, own in outputs_of(parts_of(case), output):
        found = [NEVER_REACHED] if own is None else _mismatches(part, own, fields)
        yield from (placed(part, mismatch) for mismatch in found)


def _mismatches(case: Case, output: dict[str, Any], fields: Fields) -> Iterator[str]:
    for name, expected in case.expected.items():
        if name == "keyword":
            if not any(folded(as_text(expected)) in folded(found.text) for found in fields.contexts(output)):
                yield f"{expected!r} is in no retrieved context"
        elif name == fields.should_abstain_path:
            if fields.abstained(output) != expected:
                yield "it should have abstained" if expected else "it abstained"
        elif name == "trajectory" and isinstance(expected, list) and any(isinstance(call, dict) for call in expected):
            if reason := Trajectory(id=name, match="exact").score(Sample(case, output)).reason:
                yield reason
        elif name == "state" and isinstance(expected, dict):
            if reason := JsonMatch(id=name, field=name).score(Sample(case, output)).reason:
                yield reason
        elif (found := lookup(output, name)) is MISSING:
            yield f"the output has no {name}"
        elif not any(same_value(found, choice) for choice in _acceptable(expected, found)):
            mismatch = f"{name} is {as_text(found)[:100]!r}, not {as_text(expected)[:100]!r}"
            if name == fields.answer_path and fields.contexts(output):
                mismatch += ". A smoke case needs the exact answer. To check retrieval instead, use expected.keyword"
            yield mismatch


def _acceptable(expected: Any, found: Any) -> list[Any]:
    """If a list is expected where the output has one value, any item of the list is right."""
    return expected if isinstance(expected, list) and not isinstance(found, list) else [expected]
