"""Finds the evaluation that a user means."""

from eco_eval.errors import BadInput
from eco_eval.plan.plan import Plan
from eco_eval.promotion.ledger import read_ledger
from eco_eval.promotion.promote import champion_of
from eco_eval.results.archive import Archive
from eco_eval.results.scorecard import Scorecard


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
