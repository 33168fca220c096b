"""Stored results: the runs, their cases, a comparison of two, and a report to share."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import msgspec

from eco_eval.api.evaluate import gate_on, refuse_own_file
from eco_eval.errors import BadInput, RegistryError
from eco_eval.files.location import write_location
from eco_eval.gate.baseline import with_regressions
from eco_eval.gate.decision import Decision, Finding, decide
from eco_eval.golden.case import Case
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.promotion.ledger import read_ledger
from eco_eval.promotion.promote import champion_of
from eco_eval.reports.case_filter import CaseFilter
from eco_eval.reports.case_view import CaseLine, CaseView
from eco_eval.reports.run_view import RunView, newest_evaluation, view_run
from eco_eval.reports.scorecard import metrics_across
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.results.results import CaseResult
from eco_eval.results.scorecard import Scorecard
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem
from eco_eval.spec.validation import suggest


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
    view = view_run(plan, gate_or_why_not(plan))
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
    return view_run(plan, gate_or_why_not(plan), evaluation)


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


def report(
    folder: EcosystemLike,
    *,
    format: str | None = None,
    out: str | Path | None = None,
    baseline: str | Path | None = None,
    run: str | None = None,
    where: str | None = None,
) -> str:
    """Give the report on the current candidate, and write it to `out` if that is given. It calls no model.

    `format` is html, markdown, junit or csv. By default it follows the suffix of `out`, or else is html.
    `run` names another run, which is reported with its own verdict. `where` chooses the cases that are listed.
    """
    from eco_eval.reports.formats import FORMATS

    if out and not format:
        format = next((name for name, each in FORMATS.items() if str(out).lower().endswith(each.suffixes)), None)
        if not format:
            raise BadInput(f"Cannot tell the format from {out}. End it in .html, .md, .xml or .csv, or give --format.")
    format = format or "html"
    if format not in FORMATS:
        raise BadInput(f"There is no format {format!r}. {suggest(format, FORMATS)}")
    store = (plan := compile_plan(load_ecosystem(folder), verify=bool(baseline))).store
    if out:
        refuse_own_file(plan, out, "report")
    evaluation = evaluation_named(plan, Archive(store, plan.name), run).evaluation if run else None
    text = FORMATS[format].render(view_run(plan, gate_on(plan, store, baseline), evaluation), where)
    if out:
        write_location(str(out), text.encode())
    return text


def compare(folder: EcosystemLike, baseline: str, challenger: str) -> Comparison:
    """Compare two evaluations case by case.

    Name each by its id, its candidate's key, hash or label, a model version, `champion` or `current`.
    """
    from eco_eval.results.pairing import compare as pair

    plan = compile_plan(load_ecosystem(folder))
    archive = Archive(plan.store, plan.name)
    before, after = evaluation_named(plan, archive, baseline), evaluation_named(plan, archive, challenger)
    if before.evaluation == after.evaluation:
        raise BadInput(
            f"{baseline} and {challenger} are both the evaluation {after.evaluation}. Name two different ones."
        )
    with plan.session(archive.store) as session:
        session.judge_revision = max(before, after, key=lambda side: side.evaluation).judge_revision
        return with_regressions(pair(plan, archive, before, after, session), plan)


def evaluation_named(plan: Plan, archive: Archive, name: str) -> Scorecard:
    """By its id, a candidate's key, hash or label, a model version, `champion` or `current`."""
    if name in archive.evaluation_ids():
        return archive.scorecard(name)
    ledger = read_ledger(archive.store, plan.name)
    if name in ("champion", "prod") and (found := champion_of(ledger).evidence(archive)):
        return found
    if name == "current" and (found := archive.latest(plan)):
        return found
    runs, latest = list(archive.full_evaluations()), dict[tuple[str, str], str]()
    for each in runs:
        candidate = each.candidate
        if name in (candidate.key, candidate.version) or (len(name) >= 6 and candidate.hash.startswith(name)):
            # One key stands for several systems once a file or variable that the code reads has changed.
            latest.setdefault((candidate.hash, archive.scorecard(each.id).evaluated.system), each.id)
    if len(latest) > 1:
        keys = [archive.run(run_id).candidate.key for run_id in latest.values()]
        choices = ", ".join((keys if len(set(keys)) == len(keys) else list(latest.values()))[:10])
        raise BadInput(f"{len(latest)} candidates go by {name!r}. Name one of them, newest first: {choices}.")
    if latest:
        return archive.scorecard(*latest.values())
    if name.isdecimal() and (release := ledger.releases.get(int(name))):
        return archive.scorecard(release.evaluation)
    known = ", ".join(list(dict.fromkeys(each.candidate.key for each in runs))[:10])
    raise BadInput(
        f"{plan.name} has no evaluation of {name!r}. " + (f"The latest are: {known}." if known else "Run it first.")
    )
