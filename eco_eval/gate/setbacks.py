"""Records a failed smoke gate, a worse preview or a stopped run. The gate then refuses until a full run passes."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice

from eco_eval.errors import BadInput, CannotMeasure, StoreError
from eco_eval.gate.baseline import compare_with
from eco_eval.gate.evidence import Baseline
from eco_eval.judges import LOCAL_MODELS
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session
from eco_eval.results.archive import Archive
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.dependencies import DependencyLog
from eco_eval.run.limits import target_fault
from eco_eval.run.records import Setback, SetbackKind, SmokeResult
from eco_eval.run.smoke import run_smoke
from eco_eval.store import Store
from eco_eval.store.keys import Key

EVALUATIONS_SEARCHED = 50


def record_setback(
    plan: Plan, store: Store, kind: SetbackKind, text: str, run: str | None = None, *, in_scoring: bool = False
) -> None:
    """`in_scoring` says that today's cases, metrics or judge may be the cause, and not the system."""
    parts, now = plan.candidate.parts, datetime.now(UTC)
    rests_on = parts if in_scoring else {"smoke set": parts["smoke set"]} if kind == "smoke" else {}
    log = DependencyLog(plan, store)
    used = (log.of(run) if run else log.of_this_process()).without_rewritten()
    setback = Setback(kind, text, run, rests_on, now, [*(used if in_scoring else used.of_system())])
    store.save(Key.SETBACK(plan.name, plan.candidate.system, now), setback)


def run_smoke_gate(plan: Plan, store: Store, session: Session, run: str | None = None) -> SmokeResult:
    """Run the smoke gate. If it fails, record that, so that the gate refuses until a full run passes."""
    with setback_on_error(plan, store, run), DependencyLog(plan, store).recording(run, calls=True):
        result = run_smoke(plan, session)
    if not result.passed:
        record_setback(plan, store, "smoke", f"the smoke gate failed: {result.reason}", run)
    return result


@contextmanager
def setback_on_error(plan: Plan, store: Store, run: str | None) -> Iterator[None]:
    """Record a setback if the work in the block cannot go on, as with a refused key or code that does not load."""
    try:
        yield
    except (CannotMeasure, BadInput) as error:
        if not isinstance(error, StoreError) and (run or isinstance(error, CannotMeasure)):
            why = f"a run stopped: {error.worded({})}"
            record_setback(plan, store, "unmeasured", why, run, in_scoring=error.in_scoring)
        raise


def record_if_set_back(plan: Plan, archive: Archive, scorecard: Scorecard) -> None:
    """A preview, or a run on other cases, may show that the system is no longer what an earlier evaluation saw."""
    allowed, run = plan.settings.max_error_rate, scorecard.evaluation
    what = "a preview" if scorecard.preview and not scorecard.stopped_early else f"a run of {scorecard.candidate}"
    if fault := target_fault(
        scorecard.target_error_rate, scorecard.first_target_error, scorecard.wrong_builds, allowed
    ):
        record_setback(plan, archive.store, "unmeasured", f"in {what} {fault}", run)
        return
    if earlier := _earlier_evaluation(plan, archive, scorecard):
        # New metrics mean scoring the earlier outputs again. A preview must not pay a judge for that.
        _record_if_worse(plan, archive, earlier, scorecard, what, plan.candidate.judge in (None, *LOCAL_MODELS))
    if scorecard.stopped_early:
        record_setback(plan, archive.store, "worse", scorecard.stopped_early, run, in_scoring=True)


def record_worse_previews(plan: Plan, archive: Archive, rescored: Scorecard) -> None:
    """Old outputs have new scores, so they can now be compared with the previews that were made after them."""
    for preview in map(archive.scorecard, archive.evaluation_ids(plan.candidate.hash)):
        if preview.preview and preview.measured_at > rescored.measured_at and preview.measures_same_system(rescored):
            _record_if_worse(plan, archive, rescored, preview, "a preview", may_score=False)


def _record_if_worse(
    plan: Plan, archive: Archive, earlier: Scorecard, later: Scorecard, what: str, may_score: bool
) -> None:
    comparison = compare_with(plan, archive, Baseline("its earlier run", archive, earlier), later, may_score)
    for each in comparison.regressions_to_tell[:1]:
        text = f"{what} was really worse on its cases: {each.name} regressed by {-each.found.gain:.3f}"
        record_setback(plan, archive.store, "worse", text, later.evaluation)


def _earlier_evaluation(plan: Plan, archive: Archive, scorecard: Scorecard) -> Scorecard | None:
    """The latest full evaluation of the same system, unless this one takes its place anyway."""
    for run in islice(archive.full_evaluations(), EVALUATIONS_SEARCHED):
        if run.id < scorecard.evaluation and run.candidate.system == plan.candidate.system:
            earlier = archive.scorecard(run.id)
            if earlier.measures_same_system(scorecard):
                return None if run.candidate.hash == plan.candidate.hash and not scorecard.preview else earlier
    return None
