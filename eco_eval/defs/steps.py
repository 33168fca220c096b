"""What all our assets share: how a step reports its progress, its result and its failure to an operator."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import dagster as dg

from eco_eval.defs.naming import BY_A_PERSON, job_name
from eco_eval.errors import CannotMeasure, EcoEvalError, StoreError
from eco_eval.progress import Task, listening
from eco_eval.secrets import redact
from eco_eval.spec.ecosystem import Ecosystem, identifier, load_ecosystem
from eco_eval.store import Store
from eco_eval.store.keys import Key

Tick = Callable[[dg.SensorEvaluationContext, Ecosystem, Store], dg.SensorResult]
"""It is given the ecosystem as its folder has it now."""
Metadata = dict[str, Any]
"""What Dagster's UI shows. Numbers are plotted. Users' text goes only in plain fields, tables and pictures."""
ROWS_SHOWN = 20
SECONDS_BETWEEN_PROGRESS = 0.5
FOLDER = "ecosystem"
"""The key of each asset's own metadata that holds its ecosystem's folder."""
COMMAND_TAG = "eco_eval/command"
"""Marks a run that a command executes in its own process, and that ends at its first failure."""


class Failed(dg.Failure):
    """A refusal, a red day, or an `error` that was written for the user."""

    error: EcoEvalError | None = None


@dataclass
class Result:
    """What a step found."""

    shown: Metadata
    version: str | None = None
    checks: Sequence[dg.AssetCheckResult] = ()
    refusal: str | None = None
    """Why the run must fail here. The partition is then red, unless `is_materialized_anyway`."""
    is_materialized_anyway: bool = False


@dataclass
class Step:
    """One asset's work in one Dagster run."""

    context: dg.AssetExecutionContext
    ecosystem: Ecosystem

    @cached_property
    def store(self) -> Store:
        return self.context.resources.eco_store.open(self.ecosystem.project)

    @cached_property
    def current(self) -> Ecosystem:
        """The ecosystem as its folder has it now. The definitions may have been loaded long ago."""
        return load_ecosystem(self.ecosystem.folder)

    @property
    def outcome_key(self) -> str:
        """Where the job leaves its result, for whoever launched it."""
        return Key.JOB_OUTCOME(self.ecosystem.name, self.context.run.run_id)


def asset_key(ecosystem: Ecosystem, name: str) -> dg.AssetKey:
    return dg.AssetKey([identifier(ecosystem.name), name])


def job_of(
    ecosystem: Ecosystem,
    name: str,
    assets: Sequence[dg.AssetsDefinition],
    description: str,
    *,
    executor: dg.ExecutorDefinition = dg.in_process_executor,
    tags: Mapping[str, str] = BY_A_PERSON,
) -> Any:
    """A backfill's runs get their job's tags, so the jobs that are backfilled must not have a person's priority."""
    tags = {"eco_eval/job": name, **tags}
    return dg.define_asset_job(
        job_name(ecosystem.name, name), assets, description=description, executor_def=executor, run_tags=tags
    )


def ecosystem_asset(
    ecosystem: Ecosystem,
    group: str,
    *,
    name: str | None = None,
    partitions: dg.PartitionsDefinition | None = None,
    deps: Sequence[Any] = (),
    resources: Sequence[str] = (),
    checks: Mapping[str, str] | None = None,
    overview: str | None = None,
) -> Callable[[Callable[[Step], Result]], dg.AssetsDefinition]:
    """Make an asset of a function. `checks` are its blocking checks, with their descriptions.

    `overview` names an asset whose overview page must lead with this step's failure.
    """

    def define(work: Callable[[Step], Result]) -> dg.AssetsDefinition:
        key = asset_key(ecosystem, name or work.__name__)
        # Checks that know their partition are a preview feature of Dagster.
        with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
            check_specs = [
                dg.AssetCheckSpec(check, asset=key, description=text, blocking=True, partitions_def=partitions)
                for check, text in (checks or {}).items()
            ]

        @dg.asset(
            key=key,
            description=work.__doc__,
            group_name=f"{identifier(ecosystem.name)}/{group}",
            partitions_def=partitions,
            deps=deps,
            required_resource_keys={"eco_store", "eco_attendance", *resources},
            io_manager_key="eco_data",
            metadata={FOLDER: dg.MetadataValue.path(ecosystem.folder)},
            check_specs=check_specs,
        )
        def asset(context: dg.AssetExecutionContext) -> Iterator[Any]:
            yield from _events(Step(context, ecosystem), work, overview)

        return asset

    return define


def _events(step: Step, work: Callable[[Step], Result], overview: str | None) -> Iterator[Any]:
    context, error = step.context, None
    try:
        with _progress_in_store(step):
            result = work(step)
    except EcoEvalError as raised:
        error, result = raised, Result({"error": (words := redact(str(raised)))}, refusal=words)
    except Exception as bug:
        _leave_failure(step, CannotMeasure(redact(f"{type(bug).__name__}: {bug}")))
        raise
    if result.refusal is None or result.is_materialized_anyway:
        version = dg.DataVersion(result.version) if result.version else None
        yield dg.MaterializeResult(metadata=result.shown, data_version=version, check_results=result.checks)
    else:
        partition = context.partition_key if context.has_partition_key else None
        yield dg.AssetObservation(context.asset_key, partition=partition, metadata=result.shown)
        yield from result.checks
    if result.refusal is not None:
        if overview:
            # An overview shows only the newest materialization. This one has no partition, so none turns green.
            yield dg.AssetMaterialization(asset_key(step.ecosystem, overview), metadata=result.shown)
        _leave_failure(step, error)
        fail(context, result.refusal, {} if error else result.shown, error)


def _leave_failure(step: Step, error: EcoEvalError | None) -> None:
    """Tell other processes why the run failed. Without an error it was a refusal, which is an answer."""
    with suppress(StoreError):
        step.store.save(Key.JOB_ERRORS(step.ecosystem.name, step.context.run.run_id), [error.record()] if error else [])


def fail(context: dg.AssetExecutionContext, words: str, shown: Metadata, error: EcoEvalError | None = None) -> NoReturn:
    """Fail the step with these words alone.

    Dagster adds a stack trace to every failure, and has no setting against it. So Python is told to give none until
    the step's next log entry, which is that failure. A command logs it for the run as well, and resets this itself.
    """
    sys.tracebacklimit = 0
    if COMMAND_TAG not in context.run.tags:
        context.log.addFilter(show_stack_traces)
    failure = Failed(words, shown, allow_retries=False)
    failure.error = error
    raise failure from None


def show_stack_traces(_entry: object = None) -> bool:
    vars(sys).pop("tracebacklimit", None)
    return True


def ecosystem_sensor(ecosystem: Ecosystem, job: Any, seconds: int) -> Callable[[Tick], dg.SensorDefinition]:
    """Make a sensor of a function. One of our errors, such as a half-edited config, is the tick's reason to skip."""

    def define(tick: Tick) -> dg.SensorDefinition:
        @dg.sensor(
            name=job_name(ecosystem.name, tick.__name__),
            description=tick.__doc__,
            job=job,
            minimum_interval_seconds=seconds,
            default_status=dg.DefaultSensorStatus.RUNNING,
            required_resource_keys={"eco_store"},
        )
        def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
            try:
                store = context.resources.eco_store.open(ecosystem.project)
                return tick(context, load_ecosystem(ecosystem.folder), store)
            except EcoEvalError as error:
                return dg.SensorResult(skip_reason=f"Nothing can be started: {redact(str(error))}")

        return sensor

    return define


@contextmanager
def _progress_in_store(step: Step) -> Iterator[None]:
    """Let the dashboard follow each task, once it has lasted long enough to be worth showing."""
    store, key = step.store, Key.JOB_PROGRESS(step.ecosystem.name, step.context.run.run_id)

    @contextmanager
    def listener(task: Task) -> Iterator[None]:
        over = threading.Event()

        def publish() -> None:
            while not over.wait(SECONDS_BETWEEN_PROGRESS):
                with suppress(StoreError):  # the step itself will meet and report a broken store
                    store.save(key, task)

        threading.Thread(target=publish, daemon=True).start()
        try:
            yield
        finally:
            over.set()

    with listening(listener):
        yield


def table(rows: Sequence[Mapping[str, Any]], *columns: str) -> dg.MetadataValue[Any]:
    """With `columns`, all others become one: a wide table pushes the ends of an overview's lines out of sight."""

    def narrowed(row: Mapping[str, Any]) -> dict[str, Any]:
        others = (f"{name}: {value}" for name, value in row.items() if value and name not in columns)
        return {name: row[name] for name in columns} | {"details": "; ".join(others)}

    records = [dg.TableRecord(narrowed(row) if columns else dict(row)) for row in rows]
    return dg.MetadataValue.table(records) if records else dg.MetadataValue.text("none")


def pictures(caption: str, svgs: Iterable[str]) -> dg.MetadataValue[Any]:
    from eco_eval.reports.plots import data_url

    return dg.MetadataValue.md("\n\n".join(f"![{caption}]({data_url(svg)})" for svg in svgs))
