"""Starts a run, or finds the interrupted one to finish."""

from datetime import UTC, datetime
from itertools import takewhile

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.git import commit_of
from eco_eval.golden.case import keep_version
from eco_eval.plan.plan import Plan
from eco_eval.run.archive import RunArchive
from eco_eval.run.dependencies import DependencyLog
from eco_eval.run.records import Run
from eco_eval.run.rescore import stored_outputs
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


def open_run(plan: Plan, archive: RunArchive, options: RunOptions) -> Run:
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


def _replicates_of(archive: RunArchive, evaluation: Run) -> int:
    return sum(archive.run(run_id).shape[1] for run_id in archive.counted_runs(evaluation.id))
