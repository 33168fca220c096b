"""Starts an evaluation when the current candidate has none, within the limits of `evaluation.sensor`."""

import time
from collections.abc import Sequence

import dagster as dg
import msgspec

from eco_eval.defs import naming
from eco_eval.defs.instance import fail_killed_runs
from eco_eval.defs.steps import ecosystem_sensor
from eco_eval.defs.upstream import Deps, record_versions
from eco_eval.gate.assess import assess
from eco_eval.gate.evidence import Champion
from eco_eval.gate.runs import RunOptions
from eco_eval.golden.read import ReadWhenChanged
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store import Store

SECONDS_BETWEEN_TICKS = 10
SECONDS_TO_START = 300
"""A run that has been starting for longer has failed to launch."""
DAY = 24 * 3600


class Cursor(msgspec.Struct):
    """What the sensor remembers between ticks. Times are in seconds since the epoch."""

    waiting: str = ""
    """The candidate and settings that are waiting to be evaluated."""
    edits: str = ""
    """A hash of what its last run used, as that stood at the latest edit."""
    since: float = 0
    launches: list[float] = []
    """When runs were launched in the last 24 hours."""
    tries: int = 0

    def notice_edits(self, plan: Plan, archive: Archive, now: float) -> None:
        """An edit starts the wait again, and gives the candidate new tries."""
        waiting = f"{plan.candidate.hash} {plan.settings.replicates} {plan.settings.sensor}"
        edits = archive.fingerprint(plan) or self.edits  # it is empty once a run has started, which is no edit
        if (waiting, edits) != (self.waiting, self.edits):
            self.waiting, self.edits, self.since, self.tries = waiting, edits, now, 0


def candidate_sensor(ecosystem: Ecosystem, job: object, deps: Deps) -> dg.SensorDefinition:
    read = ReadWhenChanged()

    @ecosystem_sensor(ecosystem, job, SECONDS_BETWEEN_TICKS)
    def new_candidate(context: dg.SensorEvaluationContext, current: Ecosystem, store: Store) -> dg.SensorResult:
        """Evaluates the candidate once edits have settled, and finishes runs that were interrupted."""
        now = time.time()
        record_versions(context.instance, store, ecosystem.name, deps)
        fail_killed_runs(context.instance, ecosystem.project.dagster_home)
        plan = compile_plan(current, verify=False, read=read)
        archive, key = Archive(store, plan.name), plan.candidate.key
        cursor = msgspec.json.decode(context.cursor or "{}", type=Cursor)
        cursor.launches = [launched for launched in cursor.launches if launched > now - DAY]
        if _has_evidence(plan, archive):
            cursor.waiting = ""
            reason: str | None = f"{key} has been run."
        else:
            cursor.notice_edits(plan, archive, now)
            reason = _why_not_now(plan, archive, cursor, _runs(context.instance, plan), now)
        if not reason:
            cursor.launches.append(now)
            cursor.tries += 1
        context.update_cursor(msgspec.json.encode(cursor).decode())
        if reason:
            return dg.SensorResult(skip_reason=reason)
        partitions = dg.DynamicPartitionsDefinition(name=naming.candidates_name(plan.name))
        config = naming.run_config("eval", {"unattended": True})
        request = dg.RunRequest(partition_key=key, run_config=config, tags={naming.PRIORITY_TAG: "0"})
        return dg.SensorResult([request], dynamic_partitions_requests=[partitions.build_add_request([key])])

    return new_candidate


def _has_evidence(plan: Plan, archive: Archive) -> bool:
    """Whether the candidate has a result. A failed one counts too: retrying until it passes would defeat the gate."""
    decision = assess(plan, archive, Champion())
    kinds = {finding.kind for finding in decision.gate.findings}
    return "no_evaluation" not in kinds and (decision.scorecard is not None or "smoke" in kinds)


def _runs(instance: dg.DagsterInstance, plan: Plan) -> Sequence[dg.RunRecord]:
    """This candidate's latest runs, whoever started them."""
    job, tags = naming.job_name(plan.name, "eval"), {naming.PARTITION_TAG: plan.candidate.key}
    return instance.get_run_records(dg.RunsFilter(job_name=job, tags=tags), limit=10)


def _why_not_now(plan: Plan, archive: Archive, cursor: Cursor, runs: Sequence[dg.RunRecord], now: float) -> str | None:
    key, limits, (_, replicates) = plan.candidate.key, plan.settings.sensor, RunOptions().shape(plan)
    by_hand = "Start it with `eco-eval run`"
    for record in runs:
        run, changed = record.dagster_run, record.update_timestamp.timestamp()
        is_starting = run.status in (dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING)
        if not (run.is_finished or (is_starting and now - changed > SECONDS_TO_START)):
            return f"{key} is being evaluated in run {run.run_id}."
        if run.status == dg.DagsterRunStatus.CANCELED and changed >= cursor.since:
            return f"Somebody canceled the run of {key}. {by_hand}."
    if (last := next(archive.full_evaluations(plan.candidate.hash), None)) and last.started.timestamp() > cursor.since:
        return f"{key} has a finished run that the gate does not accept. `eco-eval gate` says why."
    if (calls := replicates * sum(case.most_turns for case in plan.golden.cases)) > limits.max_calls:
        return f"{key} needs {calls:,} calls. {by_hand}, or raise evaluation.sensor.max_calls."
    if cursor.tries >= limits.tries:
        return f"{key} did not finish in {cursor.tries} tries; their logs say why. {by_hand}."
    if len(cursor.launches) >= limits.runs_per_day:
        return f"{len(cursor.launches)} runs were started in a day. {by_hand}, or raise evaluation.sensor.runs_per_day."
    if now < max([cursor.since, *cursor.launches]) + limits.settle * 2**cursor.tries:
        return f"Waiting to try {key} again." if cursor.tries else f"Waiting for edits to {key} to settle."
    return None
