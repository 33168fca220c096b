"""Finds the stored outputs that may stand in for calling the target."""

import re
from itertools import groupby

from msgspec.structs import replace

from eco_eval.errors import BadInput
from eco_eval.plan.candidate import Candidate
from eco_eval.plan.plan import Plan
from eco_eval.run.archive import RunArchive
from eco_eval.run.log import PART_SIZE, TrialLog, as_lines
from eco_eval.run.records import Run
from eco_eval.scorers.python import PythonScorer
from eco_eval.user_code import source_files

IMPORT = re.compile(r"^[ \t]*(?:from|import)\s[^\n(]*(?:\([^)]*\))?", re.MULTILINE)


def stored_outputs(plan: Plan, archive: RunArchive) -> Run:
    """The latest evaluation of this same system, which must have been asked everything that today's cases ask."""
    scoring, runs = _scorer_files(plan), list(archive.full_evaluations())
    run = next((run for run in runs if not _changes(plan.candidate, run.candidate, scoring)), None)
    if run is None:
        changes = _changes(plan.candidate, runs[0].candidate, scoring) if runs else []
        since = f" ({', '.join(changes[:5])} changed since {runs[0].candidate.key})" if changes else ""
        raise BadInput(
            f"There are no stored outputs of this serving config, target and code{since}. Run without --rescore."
        )
    asked = {case.name: case.asked for case in archive.cases(run, plan.golden)}
    if new := [case.name for case in plan.golden.cases if asked.get(case.name) != case.asked]:
        raise BadInput(
            f"{len(new)} cases have no stored output for their inputs ({new[0]!r} first). Run without --rescore."
        )
    return run


def copy_trials(archive: RunArchive, evaluation: str, log: TrialLog) -> None:
    """Fill a log with all the replicates of an evaluation, for the cases that the log has."""
    first_replicate = 0
    for batch in (archive.batch(archive.run(run_id)) for run_id in archive.counted_runs(evaluation)):
        for part in batch.parts():
            kept = (trial for trial in part.trials() if trial.case in log.rows)
            for number, trials in groupby(kept, lambda trial: log.rows[trial.case] // PART_SIZE):
                with log.journal(number) as append:
                    append(as_lines([replace(trial, replicate=first_replicate + trial.replicate) for trial in trials]))
        first_replicate += batch.replicates


def _changes(now: Candidate, then: Candidate, scoring: set[str]) -> list[str]:
    """What has changed that could change an output."""
    if now.parts.get("simulator") not in (None, then.parts.get("simulator")):
        return ["simulator"]
    if now.system == then.system:
        return []
    parts = [part for part in now.changed_since(then) if part in ("serving config", "target", "watched files")]
    files = {file for file, _ in now.code.items() ^ then.code.items()} - scoring
    return parts + sorted(file.lstrip("/") for file in files)


def _scorer_files(plan: Plan) -> set[str]:
    """The files that hold a Python scorer, and that neither the target names nor any file imports."""
    modules = [scorer.python.partition(":")[0] for scorer in plan.scorers if isinstance(scorer, PythonScorer)]
    if not modules:
        return set()
    texts = (path.read_text(errors="replace") for path in source_files(plan.ecosystem.folder))
    uses = [str(plan.ecosystem.config.target), *(line for text in texts for line in IMPORT.findall(text))]
    used = set(re.findall(r"\w+", " ".join(uses)))
    return {f"/{module.replace('.', '/')}.py" for module in modules if module.rpartition(".")[2] not in used}
