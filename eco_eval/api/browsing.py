"""Stored results: the runs, the cases of one, and one case."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.gate.decision import Decision
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.promotion.ledger import read_ledger
from eco_eval.results.archive import Archive
from eco_eval.results.listing import CaseLine, line_of, most_telling_first
from eco_eval.results.results import CaseResult, Results
from eco_eval.results.where import parse_where
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem

PLAIN_FIELDS = ("name", "miss_rate", "latency", "cost", "error", "why", "inputs", "expected", "labels", "output")


class RunLine(msgspec.Struct):
    """One stored run. Pass its `evaluation` to `--run` or to `compare`."""

    evaluation: str
    candidate: str
    started: datetime
    commit: str | None
    cases: int
    replicates: int
    state: str
    """`full`, `preview`, `stopped early` or `unfinished`."""
    roles: list[str]
    """It holds `current` if the gate decides on this run, and `champion` if the champion was promoted on it."""
    scores: dict[str, float | None]


class CaseList(msgspec.Struct):
    """The cases of one evaluation that fit a filter, the most often missed first."""

    evaluation: str
    candidate: str
    is_current: bool
    total: int
    cases: list[CaseLine]


class ShownCase(CaseResult):
    """One case of an evaluation, with every replicate."""

    evaluation: str
    is_current: bool


def runs(folder: EcosystemLike, *, limit: int = 20) -> list[RunLine]:
    """The newest runs, newest first."""
    plan, archive = _open(folder)
    champion, current = read_ledger(archive.store, plan.name).champion, archive.latest_run(plan)
    holders = {"current": current and current.id, "champion": champion and champion.evaluation}
    lines, listed = [], archive.run_ids()[:limit]
    blocking = {name for run_id in listed for name in _blocking_metrics(archive, run_id)}
    for run in map(archive.run, listed):
        card = archive.scorecard(run.id) if archive.is_finished(run.id) else None
        state = "stopped early" if run.stopped_early else "preview" if run.preview else "full"
        scores = (
            {name: card.metrics[name].median for name in most_telling_first(plan, card.metrics, blocking)}
            if card
            else {}
        )
        roles = [role for role, run_id in holders.items() if run_id == run.id]
        shape = (card.cases, card.replicates) if card else run.shape
        lines.append(
            RunLine(
                run.id,
                run.candidate.key,
                run.started,
                run.commit,
                *shape,
                state if card else "unfinished",
                roles,
                scores,
            )
        )
    return lines


def cases(folder: EcosystemLike, *, failed: bool = False, where: str | None = None, run: str | None = None) -> CaseList:
    """The cases of the evaluation named `run`; by default the current candidate's newest, or else the newest."""
    plan, archive = _open(folder)
    results, is_current = results_of(plan, archive, run)
    scored = [name for stored in results.scorecard.scores for name in stored.metrics]
    metrics = most_telling_first(plan, scored, _blocking_metrics(archive, results.scorecard.evaluation))
    lines = [line_of(plan, result, metrics) for result in results]
    test = parse_where(where, list(dict.fromkeys(_field_names(lines)))) if where else None
    kept = [line for line in lines if (line.miss_rate or not failed) and (not test or test(partial(_field, line)))]
    kept.sort(key=lambda line: -line.miss_rate)
    return CaseList(results.scorecard.evaluation, results.scorecard.candidate, is_current, len(lines), kept)


def show(folder: EcosystemLike, case: str, *, run: str | None = None) -> ShownCase:
    """One case with every output and score, from the same evaluation that `cases` would list."""
    results, is_current = results_of(*_open(folder), run)
    if not (found := results.find(case)):
        raise no_such_case(case, [each.name for each in results.cases], results.scorecard.evaluation)
    return ShownCase(found.case, found.attempts, results.scorecard.evaluation, is_current)


def results_of(plan: Plan, archive: Archive, run: str | None = None) -> tuple[Results, bool]:
    """An evaluation's results, and whether it measured the candidate as it is now."""
    current = [each.id for each in archive.runs_of(plan) if archive.is_finished(each.id)]
    if run:
        from eco_eval.api.naming import evaluation_named

        scorecard = evaluation_named(plan, archive, run)
    elif known := current or archive.evaluation_ids():
        scorecard = archive.scorecard(known[0])
    else:
        raise BadInput(f"{plan.name} has no stored results in {archive.store.url}. Use `eco-eval run` first.")
    return Results(archive, scorecard), scorecard.evaluation in current


def _blocking_metrics(archive: Archive, run_id: str) -> set[str]:
    """The metrics that the gate held against a run."""
    decision = archive.note(run_id, "decision", Decision)
    return {finding.metric for finding in decision.gate.findings if finding.metric} if decision else set()


def no_such_case(name: str, known: Sequence[str], where: str) -> BadInput:
    from difflib import get_close_matches

    (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
    return BadInput(f"There is no case {name!r} in {where}. Did you mean {nearest}?")


def _open(folder: EcosystemLike) -> tuple[Plan, Archive]:
    plan = compile_plan(load_ecosystem(folder), verify=False)
    return plan, Archive(plan.store, plan.name)


def _field_names(lines: Sequence[CaseLine]) -> Iterator[str]:
    yield from (*lines[0].scores, "failed", "flaky", *PLAIN_FIELDS)
    for line in lines:
        yield from line.labels
        for section in ("inputs", "expected", "labels", "output"):
            yield from _paths(section, getattr(line, section))


def _paths(path: str, value: Any) -> Iterator[str]:
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"{path}.{key}"
        yield from _paths(f"{path}.{key}", item)


def _field(line: CaseLine, name: str) -> Any:
    own = {"failed": line.miss_rate > 0, "flaky": 0 < line.miss_rate < 1} | msgspec.structs.asdict(line) | line.scores
    return line.labels.get(name, MISSING) if (value := lookup(own, name)) is MISSING else value
