"""Stored results: the runs, the cases of one, and one case."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from eco_eval.api.evaluate import gate_on
from eco_eval.api.naming import evaluation_named
from eco_eval.errors import BadInput, RegistryError
from eco_eval.gate.decision import Decision, Finding, decide
from eco_eval.golden.case import Case
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.reports.case_filter import CaseFilter
from eco_eval.reports.case_view import CaseLine, CaseView
from eco_eval.reports.run_view import RunView, newest_evaluation, open_run
from eco_eval.reports.scorecard import metrics_across
from eco_eval.results.archive import Archive
from eco_eval.results.results import CaseResult
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem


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
    """The metrics that decided come first."""
    verdict: str
    """The run's own, such as `May ship` or `Blocked`."""
    headline: str


class CaseList(msgspec.Struct):
    """The cases of one evaluation that fit a filter, the newly broken and the most often missed first."""

    evaluation: str
    candidate: str
    is_current: bool
    total: int
    cases: list[CaseLine]
    headline: str
    """The evaluation's own verdict."""


class ShownCase(CaseResult):
    """One case of an evaluation, with every replicate."""

    evaluation: str
    is_current: bool


def runs(folder: EcosystemLike, *, limit: int = 20) -> list[RunLine]:
    """The newest runs, newest first, each with its own verdict."""
    plan = compile_plan(load_ecosystem(folder), verify=False)
    view = open_run(plan, gate_or_why_not(plan))
    champion, current = view.ledger.champion, view.archive.latest_run(plan)
    holders = {"current": current and current.id, "champion": champion and champion.evaluation}
    verdicts = {run_id: view.verdict_on(run_id) for run_id in view.archive.run_ids()[:limit]}
    lines, metrics = [], metrics_across(list(verdicts.values()))
    for run_id, verdict in verdicts.items():
        run, card = view.archive.run(run_id), verdict.decision.scorecard
        state = "stopped early" if run.stopped_early else "preview" if run.preview else "full"
        line = RunLine(
            run.id,
            run.candidate.key,
            run.started,
            run.commit,
            *((card.cases, card.replicates) if card else run.shape),
            state if card else "unfinished",
            [role for role, holder in holders.items() if holder == run.id],
            {name: card.metrics[name].cautious for name in metrics if card and name in card.metrics},
            verdict.label,
            verdict.headline(),
        )
        lines.append(line)
    return lines


def cases(folder: EcosystemLike, *, failed: bool = False, where: str | None = None, run: str | None = None) -> CaseList:
    """The cases of the evaluation named `run`; by default the current candidate's newest, or else the newest."""
    view = view_of(folder, run)
    return case_list(view, CaseFilter(where=where, show="failed" if failed else "all").select(view))


def show(folder: EcosystemLike, case: str, *, run: str | None = None) -> ShownCase:
    """One case with every output and score, from the same evaluation that `cases` would list."""
    return shown_case(view := view_of(folder, run), case_named(view, case))


def view_of(folder: EcosystemLike, run: str | None = None) -> RunView:
    plan = compile_plan(load_ecosystem(folder), verify=False)
    archive = Archive(plan.store, plan.name)
    named = evaluation_named(plan, archive, run).evaluation if run else newest_evaluation(archive, plan)
    if not (evaluation := named or next(iter(archive.evaluation_ids()), None)):
        raise BadInput(f"{plan.name} has no stored results in {archive.store.url}. Use `eco-eval run` first.")
    return open_run(plan, gate_or_why_not(plan), evaluation)


def gate_or_why_not(plan: Plan) -> Decision:
    """Stored results can still be read while MLflow is down, but nothing may then ship."""
    try:
        return gate_on(plan, plan.store)
    except RegistryError as error:
        return decide("block", [Finding.of(error)])


def case_list(view: RunView, chosen: Sequence[Case]) -> CaseList:
    card, lines = view.card, [each.line for each in view.cases(chosen)]
    headline = view.verdict.headline()
    return CaseList(card.evaluation, card.candidate, view.is_of_current_system, card.cases, lines, headline)


def case_named(view: RunView, name: str) -> CaseView:
    if not (found := view.case(name)):
        raise no_such_case(name, [each.name for each in view.results.cases], view.card.evaluation)
    return found


def shown_case(view: RunView, found: CaseView) -> ShownCase:
    return ShownCase(found.case, found.result.attempts, view.card.evaluation, view.is_of_current_system)


def no_such_case(name: str, known: Sequence[str], where: str) -> BadInput:
    from difflib import get_close_matches

    (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
    return BadInput(f"There is no case {name!r} in {where}. Did you mean {nearest}?")
