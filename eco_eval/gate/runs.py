"""Starts a run, finds the interrupted one to finish, or finds the stored outputs to rescore."""

from datetime import UTC, datetime
from itertools import groupby, takewhile

import msgspec
from msgspec.structs import replace

from eco_eval.dependencies.present import Change
from eco_eval.dependencies.record import Dependencies
from eco_eval.errors import BadInput
from eco_eval.files.git import commit_of
from eco_eval.golden.case import keep_version
from eco_eval.messages import Message
from eco_eval.plan.candidate import SCORING_PARTS
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.run.dependencies import DependencyLog, in_words
from eco_eval.run.log import PART_SIZE, TrialLog, as_lines
from eco_eval.run.records import Run
from eco_eval.spec.config import FULL_REPLICATES, MAX_REPLICATES
from eco_eval.store.keys import Lock


class RunOptions(msgspec.Struct, frozen=True):
    """The command-line options of one run."""

    replicates: int | None = None
    max_cases: int | None = None
    rescore: bool = False
    completes: bool = False
    """Whether it only adds the replicates that an `auto` run left out. That does not count as a new attempt."""

    def shape(self, plan: Plan) -> tuple[int, int]:
        """Check the options, and give the number of cases and of replicates to run."""
        if self.replicates is not None and not 1 <= self.replicates <= MAX_REPLICATES:
            raise BadInput(f"replicates should be from 1 to {MAX_REPLICATES}.")
        if self.max_cases is not None and self.max_cases < 1:
            raise BadInput("max_cases should be at least 1.")
        if self.rescore and (self.replicates or self.max_cases):
            raise BadInput("Rescoring takes all the stored outputs. Leave out the numbers of replicates and cases.")
        available = len(plan.golden.cases)
        return min(self.max_cases or available, available), self.replicates or plan.settings.most_replicates


def open_run(plan: Plan, archive: Archive, options: RunOptions) -> Run:
    """The unfinished run of this candidate with the same options, or else a new run."""
    cases, replicates = options.shape(plan)
    keep_version(archive.store, plan.name, plan.golden)
    with archive.store.lock(Lock.RUNS(plan.name)):
        DependencyLog(plan, archive.store).follow_own_writes()
        source = stored_outputs(plan, archive) if options.rescore else None
        rescores, replicates = (source.id, _replicates_of(archive, source)) if source else (None, replicates)
        preview = cases < len(plan.golden.cases) or replicates < plan.settings.fewest_replicates
        auto = plan.settings.replicates == "auto" and not (options.replicates or options.max_cases or source)
        previous = archive.latest_run(plan)
        for run in takewhile(lambda run: not previous or run.id > previous.id, archive.runs_of(plan)):
            same_shape = (run.cases, run.replicates, run.rescores, run.auto) == (cases, replicates, rescores, auto)
            if same_shape and not archive.is_finished(run.id) and not has_expired(plan, run.started):
                return run
        number = max((int(run_id.partition("-")[0]) for run_id in archive.run_ids()), default=0) + 1
        run = Run(
            id=f"{number:06d}-{plan.candidate.hash}",
            ecosystem=plan.name,
            candidate=plan.candidate,
            started=datetime.now(UTC),
            cases=cases,
            replicates=replicates,
            preview=preview,
            shards=plan.settings.shards,
            earlier=archive.counted_runs(previous.id) if previous and not (preview or source) else [],
            rescores=rescores,
            newest_replicates=_newest_replicates(source or previous, replicates, options),
            first_replicate=FULL_REPLICATES - replicates if options.completes else 0,
            commit=commit_of(plan.ecosystem.folder),
            interpreter=plan.interpreter,
            auto=auto,
        )
        log = DependencyLog(plan, archive.store)
        pooled = log.of(previous.id) if previous and run.earlier else ()
        inherited = log.of(source.id).of_system() if source else pooled
        archive.delete(run.id)  # a process that was killed here may have left a record under this id
        log.begin(run.id, inherited)
        archive.save_run(run)
        return run


def has_expired(plan: Plan, measured: datetime) -> bool:
    return plan.max_age is not None and datetime.now(UTC) - measured > plan.max_age


def _newest_replicates(previous: Run | None, replicates: int, options: RunOptions) -> int | None:
    if previous is None or not (options.rescore or options.completes):
        return None
    return (previous.newest_replicates or previous.shape[1]) + (replicates if options.completes else 0)


def _replicates_of(archive: Archive, evaluation: Run) -> int:
    return sum(archive.run(run_id).shape[1] for run_id in archive.counted_runs(evaluation.id))


def stored_outputs(plan: Plan, archive: Archive) -> Run:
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


def copy_trials(archive: Archive, evaluation: str, log: TrialLog) -> None:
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
