"""Finds the stored outputs that `--rescore` may use in place of calling the target."""

from itertools import groupby

from msgspec.structs import replace

from eco_eval.dependencies.present import Change
from eco_eval.dependencies.record import Dependencies
from eco_eval.errors import BadInput
from eco_eval.messages import Message
from eco_eval.plan.candidate import SCORING_PARTS
from eco_eval.plan.plan import Plan
from eco_eval.run.archive import RunArchive
from eco_eval.run.dependencies import DependencyLog, in_words
from eco_eval.run.log import PART_SIZE, TrialLog, as_lines
from eco_eval.run.records import Run


def stored_outputs(plan: Plan, archive: RunArchive) -> Run:
    """The latest evaluation of the same system. It must have an output for each of today's cases."""
    log, runs = DependencyLog(plan, archive.store), list(archive.full_evaluations())
    run = next((run for run in runs if is_rescorable(plan, log, run)), None)
    if run is None:
        changes = _changed_parts(plan, runs[0]) + log.changes_since(runs[0].id, Dependencies.of_system) if runs else []
        since = f" (since {runs[0].candidate.key}: {in_words(changes)})" if changes else ""
        raise BadInput(
            Message("no_outputs", f"There are no stored outputs of the system as it is now{since}.", "run_anew")
        )
    asked = {case.name: case.asked for case in archive.cases(run, plan.golden)}
    if new := [case.name for case in plan.golden.cases if asked.get(case.name) != case.asked]:
        problem = f"{len(new)} cases have no stored output for their inputs ({new[0]!r} first)."
        raise BadInput(Message("no_outputs", problem, "run_anew"))
    return run


def copy_trials(archive: RunArchive, evaluation: str, log: TrialLog) -> None:
    """Fill a log with all the replicates of an evaluation, for the cases that the log has."""
    first_replicate = 0
    for batch in archive.batches(archive.counted_runs(evaluation)):
        for part in batch.parts():
            kept = (trial for trial in part.trials() if trial.case in log.rows)
            for number, trials in groupby(kept, lambda trial: log.rows[trial.case] // PART_SIZE):
                with log.journal(number) as append:
                    append(as_lines([replace(trial, replicate=first_replicate + trial.replicate) for trial in trials]))
        first_replicate += batch.replicates


def is_rescorable(plan: Plan, log: DependencyLog, run: Run) -> bool:
    """Whether nothing has changed since the run that could change an output."""
    return not (_changed_parts(plan, run) or log.changes_since(run.id, Dependencies.of_system))


def _changed_parts(plan: Plan, run: Run) -> list[Change]:
    now = plan.candidate
    parts = (part for part in now.changed_since(run.candidate) if part in now.parts and part not in SCORING_PARTS)
    return [Change(f"the {part} changed") for part in parts]
