"""Writes and reads baselines, which are evaluations to compare with: a file, or a git commit."""

from pathlib import Path

import msgspec

from eco_eval.api.own_files import refuse_own_file
from eco_eval.errors import BadInput
from eco_eval.files.location import read_location, write_location
from eco_eval.files.rows import MAX_FILE_BYTES
from eco_eval.gate.assess import assess
from eco_eval.gate.baseline_file import pack, unpack
from eco_eval.gate.evidence import Champion
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem
from eco_eval.store import Store, open_store
from eco_eval.store.digest import digest

NO_BASELINE_AFTER = ("unmeasured", "no_evaluation", "setback", "smoke", "judge")


class WrittenBaseline(msgspec.Struct):
    out: str
    candidate: str
    evaluation: str
    cases: int
    replicates: int


def baseline(folder: EcosystemLike, out: str | Path) -> WrittenBaseline:
    """Write the current evaluation, with its cases and outputs, as one file for `--baseline`. Calls no model."""
    plan = compile_plan(load_ecosystem(folder), verify=False)
    refuse_own_file(plan, out, "baseline")
    archive = Archive(open_store(), plan.name)
    decision = assess(plan, archive, Champion())
    doubts = [finding.text for finding in decision.gate.findings if finding.kind in NO_BASELINE_AFTER]
    if doubts or not (card := decision.scorecard):
        raise BadInput(f"There is no valid evaluation to use as a baseline: {doubts[0]}.")
    write_location(str(out), pack(archive, card))
    return WrittenBaseline(str(out), card.candidate, card.evaluation, card.cases, card.replicates)


def take_baseline(plan: Plan, store: Store, named: str | Path, *, afresh: bool = False) -> str:
    """Bring `FILE` or `git:REF` into the store, and give its id. A commit is evaluated once, unless `afresh`."""
    if not str(named).startswith("git:"):
        return unpack(plan, store, read_location(str(named), MAX_FILE_BYTES), str(named))
    from eco_eval.gate.baseline_commit import evaluate_commit, resolve_commit

    commit = resolve_commit(plan, ref := str(named).removeprefix("git:"))
    key = f"{plan.name}/baselines/commits/{digest([commit, plan.golden.version, plan.candidate.hash])}.json"
    if afresh or not (known := store.find(key, str)):
        store.save(key, known := unpack(plan, store, evaluate_commit(plan, ref, commit), str(named)))
    return known
