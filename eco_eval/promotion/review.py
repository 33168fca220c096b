"""The evidence for one promotion. It is kept in the store, so that MLflow's copy can be made again from nothing."""

from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any

import msgspec

from eco_eval.errors import NotStored
from eco_eval.files.lookup import as_text
from eco_eval.gate.decision import Decision, decide, decision_of
from eco_eval.plan.plan import Plan
from eco_eval.promotion.changes import Change, changes_between, serving_diff, source_diff, sources_of
from eco_eval.promotion.ledger import Ledger, Move
from eco_eval.results.archive import Archive
from eco_eval.results.opponent import on_its_own
from eco_eval.results.results import CaseResult, Results, ScoredTrial, read_cases
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.dependencies import DependencyLog
from eco_eval.wording import shortened

MOST_ROWS, LONGEST_CELL = 500, 2000
"""MLflow's page loads a table whole."""
SOURCES = "sources"


class Review(msgspec.Struct):
    """All that a reviewer is shown about a candidate, against the champion of that time."""

    decision: Decision
    serving: dict[str, Any]
    serving_diff: str
    champion: int | None = None
    champions_commit: str | None = None
    parts: list[str] = []
    """Which of the target and the watched files have changed."""
    system: list[Change] | None = None
    """None if it is not known what changed."""
    diff: str = ""
    cases: list[dict[str, Any]] = []
    """The rows of a table of cases, with both outputs and their scores."""


def keep_review(plan: Plan, archive: Archive, ledger: Ledger, move: Move, decision: Decision) -> Review:
    """Gather and store the evidence for the move that the ledger is about to get."""
    scorecard, champion, log = decision.scorecard, ledger.champion, DependencyLog(plan, archive.store)
    assert scorecard is not None
    used = log.of(scorecard.evaluation)
    sources = sources_of(plan, used)
    if move.stage == "prod":
        archive.save_note(scorecard.evaluation, SOURCES, sources)
    serving = scorecard.evaluated.serving
    review = Review(decision, serving, serving_diff(champion.serving if champion else {}, serving))
    theirs = archive.scorecard(champion.evaluation) if champion else None
    if champion and theirs:
        review.champion, review.champions_commit = champion.version, theirs.commit
        changed = scorecard.evaluated.changed_since(theirs.evaluated)
        review.parts = [part for part in ("target", "watched files") if part in changed]
        review.system = changes_between(log.of(theirs.evaluation), used)
        before = archive.note(theirs.evaluation, SOURCES, dict[str, str]) or {}
        review.diff = source_diff(before, sources, review.system or [])
    review.cases = list(_case_rows(plan, Results(archive, scorecard), decision, theirs))
    archive.save_note(scorecard.evaluation, f"reviews/{len(ledger.moves)}", review)
    return review


def kept_review(archive: Archive, ledger: Ledger, position: int) -> Review:
    """The evidence for a move of the ledger. Where none was kept, it is as much as the store has of its run."""
    move = ledger.moves[position]
    assert move.evaluation and move.version
    if review := archive.note(move.evaluation, f"reviews/{position}", Review):
        return review
    try:
        decision = decision_of(archive, move.evaluation)
    except NotStored:
        decision = decide("block", [])
    before = ledger.releases[move.replaced].serving if move.replaced else {}
    serving = ledger.releases[move.version].serving
    return Review(decision, serving, serving_diff(before, serving), move.replaced)


def _case_rows(plan: Plan, ours: Results, decision: Decision, theirs: Scorecard | None) -> Iterator[dict[str, Any]]:
    """The broken and the fixed cases first, then the missed ones, then as many others as there is room for."""
    scorecard, comparison = ours.scorecard, decision.comparison
    changes = {}
    if comparison:
        broken = comparison.broken[: max(MOST_ROWS // 2, MOST_ROWS - len(comparison.fixed))]
        changes = dict.fromkeys(broken, "broken") | dict.fromkeys(comparison.fixed, "fixed")
    cases = {case.name: case for case in ours.cases}
    usual = {name: "missed" if scorecard.miss_rate.get(name, 0) > 0.5 else "passed" for name in cases}
    names = list(dict.fromkeys([*changes, *sorted(usual, key=usual.__getitem__)]))[:MOST_ROWS]
    before: dict[str, CaseResult] = {}
    if theirs and comparison and comparison.metrics:  # its scores are those that were compared, under today's terms
        from eco_eval.results.pairing import as_expected_by  # it imports numpy, which `gate` does without

        batches, stored = as_expected_by(on_its_own(plan), ours.archive, theirs, ours.cases, scorecard.judge_revision)
        wanted = set(names)
        shared = [case for case in batches[-1].cases if case.name in wanted]
        found = read_cases([batch.log.batch(shared, batch.replicates) for batch in batches], stored)
        before = {result.case.name: result for result in found}
    for result in ours.of([cases[name] for name in names]):
        case = result.case
        sides = {"": result} | ({"champion's ": before[case.name]} if case.name in before else {})
        row: dict[str, Any] = {"case": case.name, "result": changes.get(case.name, usual[case.name])}
        row |= {f"{side}{plan.quality} score": None for side in sides if plan.quality in plan.scorer_of}  # it leads
        row |= {"inputs": _cell(msgspec.to_builtins(case.asked)), "expected": _cell(case.expected)}
        row |= {f"{side}output": _cell(_typical_output(each.attempts)) for side, each in sides.items()}
        for metric in plan.scorer_of:
            row |= {f"{side}{metric} score": _mean(metric, each.attempts) for side, each in sides.items()}
        yield row


def _typical_output(attempts: list[ScoredTrial]) -> object:
    """That of the replicate with the middle scores."""
    ranked = sorted(attempts, key=lambda each: sum(score.value or 0 for score in each.scores.values()))
    typical = ranked[(len(ranked) - 1) // 2]
    return typical.output if typical.error is None else f"The call failed: {typical.error}"


def _mean(metric: str, attempts: Iterable[ScoredTrial]) -> float | None:
    scores = (each.scores[metric].value for each in attempts if metric in each.scores)
    return round(fmean(values), 3) if (values := [value for value in scores if value is not None]) else None


def _cell(value: object) -> str:
    """A lone text is shown without its JSON."""
    if isinstance(value, dict) and len(value) == 1 and isinstance(only := next(iter(value.values())), str):
        value = only
    return shortened(as_text(value), LONGEST_CELL)
