"""The assets and jobs from the golden set to the gate and promotion. They are partitioned by candidate."""

from collections import Counter
from functools import partial

import dagster as dg
import msgspec

from eco_eval.defs import naming
from eco_eval.defs.data import STORED_SCORES
from eco_eval.defs.evaluation_sensor import candidate_sensor
from eco_eval.defs.instance import executor
from eco_eval.defs.steps import ROWS_SHOWN, Metadata, Result, Step, asset_key, ecosystem_asset, job_of, table
from eco_eval.defs.upstream import Deps, record_versions, upstream_checks
from eco_eval.errors import BadInput
from eco_eval.gate.decision import Decision
from eco_eval.gate.evaluation import Evaluation
from eco_eval.gate.evidence import Champion
from eco_eval.gate.runs import RunOptions, open_run
from eco_eval.golden.case import keep_version
from eco_eval.plan.plan import Plan
from eco_eval.promotion.promote import promote, verified_champion
from eco_eval.reports.scorecard import comparison_rows, metric_rows
from eco_eval.results.archive import Archive
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.records import JudgeStanding, SmokeResult, StoredScores
from eco_eval.run.scoring import scores_key
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.wording import markdown_text


def evaluation_definitions(ecosystem: Ecosystem, deps: Deps = ()) -> dg.Definitions:
    assets = _evaluation_assets(ecosystem, deps)
    description = "Evaluate one candidate and compare it with the champion. It fails when the gate refuses."
    job = job_of(ecosystem, "eval", assets, description, executor=executor())
    sensor = candidate_sensor(ecosystem, job, deps)
    return dg.Definitions(assets=assets, asset_checks=upstream_checks(ecosystem, deps), jobs=[job], sensors=[sensor])


def promotion_definitions(ecosystem: Ecosystem, deps: Deps = ()) -> dg.Definitions:
    @ecosystem_asset(
        ecosystem,
        "eval",
        partitions=_candidates(ecosystem),
        deps=[asset_key(ecosystem, "champion_comparison")],
        resources=["eco_plans", "eco_tracking", "eco_promote_options"],
    )
    def promotion(step: Step) -> Result:
        """The candidate's stage in MLflow. It reads the gate itself: a failed check blocks only its own run."""
        plan, resources = _current_plan(step, deps), step.context.resources
        tracking, options = partial(resources.eco_tracking.start_run, step.context), resources.eco_promote_options
        result = promote(plan, step.store, tracking, options.to, options.override, options.champion)
        step.store.save(step.outcome_key, result)
        shown: Metadata = {"candidate": plan.candidate.key, "why": (why := "; ".join(result.reasons))}
        if result.stage is None:
            return Result(shown, refusal=f"Promotion was refused: {why}")
        shown |= {"stage": result.stage, "model version": str(result.version), "quality": result.quality}
        return Result(shown, f"{plan.candidate.hash}-{result.stage}")

    job = job_of(ecosystem, "promote", [promotion], "Promote an evaluated candidate, as far as its evidence allows.")
    return dg.Definitions(assets=[promotion], jobs=[job])


def _evaluation_assets(ecosystem: Ecosystem, deps: Deps) -> list[dg.AssetsDefinition]:
    """From the outputs on, the data version is the run's id, since a rerun gives new data."""
    shards = ecosystem.config.evaluation.shards if ecosystem.config.evaluation else 1
    resources = ["eco_plans", "eco_eval_options"]
    asset = partial(ecosystem_asset, ecosystem, group="eval", partitions=_candidates(ecosystem), resources=resources)
    upstream = [dg.AssetDep(key, partition_mapping=dg.AllPartitionMapping()) for key in deps]

    @asset()
    def golden_set(step: Step) -> Result:
        """The cases, checked and kept under their version."""
        plan = _current_plan(step, deps)
        keep_version(step.store, plan.name, plan.golden)
        return Result(_of_golden_set(plan), plan.golden.version)

    @asset(deps=upstream, checks={"smoke": "Did every smoke case pass?"})
    def smoke_gate(step: Step) -> Result:
        """A few cases that must all pass offline. If one fails, the run ends here and nothing more is called."""
        evaluation, refusal = _evaluation(step, deps, may_start=True), None
        if (smoke := evaluation.smoke()) and not smoke.passed:
            evaluation.decide(_champion(step, evaluation))
            refusal = f"The smoke gate failed: {smoke.reason}."
        check = dg.AssetCheckResult(passed=refusal is None, metadata=(shown := _of_smoke(smoke)))
        return Result(shown, evaluation.plan.candidate.hash, [check], refusal)

    before_calls = [golden_set, smoke_gate, *upstream]

    def outputs_shard(number: int) -> dg.AssetsDefinition:
        @asset(group="shards", name=f"outputs_shard_{number}", deps=before_calls)
        def shard(step: Step) -> Result:
            """One worker's share of the target's calls."""
            evaluation = _evaluation(step, deps, may_start=True)
            evaluation.collect(_champion(step, evaluation), number, shards)
            return Result({}, evaluation.run.id)

        return shard

    parts = [outputs_shard(number) for number in range(shards) if shards > 1]

    @asset(deps=parts or before_calls)
    def replicate_outputs(step: Step) -> Result:
        """The target's output for every case and replicate."""
        evaluation = _evaluation(step, deps, may_start=True)
        evaluation.collect(_champion(step, evaluation))
        return Result(_of_run(evaluation), evaluation.run.id)

    @asset(deps=[replicate_outputs])
    def case_scores(step: Step) -> Result:
        """The scores that need no judge."""
        evaluation = _evaluation(step, deps)
        evaluation.score()
        return Result(_of_scores(evaluation.plan, judged=False), evaluation.run.id)

    @asset(deps=[replicate_outputs])
    def ragas_scores(step: Step) -> Result:
        """The judge's check, then its scores: RAGAS and rubrics."""
        evaluation = _evaluation(step, deps)
        judge = evaluation.judge()
        scores = _of_scores(evaluation.plan, judged=True, revision=judge.revision if judge else None)
        return Result(_of_judge(judge) | scores, evaluation.run.id)

    @asset(deps=[smoke_gate, case_scores, ragas_scores])
    def scorecard(step: Step) -> Result:
        """Each metric's median, noise band and verdict."""
        evaluation = _evaluation(step, deps)
        return Result(_of_scorecard(evaluation.scorecard()), evaluation.run.id)

    @asset(deps=[scorecard], checks={"gate": "May this candidate deploy?"})
    def champion_comparison(step: Step) -> Result:
        """The paired difference from the champion. The gate is checked here, since a regression closes it."""
        evaluation = _evaluation(step, deps)
        decision = evaluation.decide(_champion(step, evaluation))
        gate, shown = decision.gate, _of_comparison(evaluation.plan, decision)
        check = dg.AssetCheckResult(
            passed=gate.decision == "pass",
            severity=dg.AssetCheckSeverity.WARN if gate.allow_deploy else dg.AssetCheckSeverity.ERROR,
            description=markdown_text(decision.headline),
            metadata={"decision": gate.decision, "reasons": gate.reasons},
        )
        refusal = None if gate.allow_deploy else decision.headline
        return Result(shown, evaluation.run.id, [check], refusal, is_materialized_anyway=True)

    scores = [case_scores, ragas_scores, scorecard]
    return [golden_set, smoke_gate, *parts, replicate_outputs, *scores, champion_comparison]


def _candidates(ecosystem: Ecosystem) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=naming.candidates_name(ecosystem.name))


def _current_plan(step: Step, deps: Deps) -> Plan:
    """The plan for this partition. It must be the candidate in the folder, since an older one's code is gone."""
    context, folder = step.context, step.ecosystem.folder
    record_versions(context.instance, step.store, step.ecosystem.name, deps)
    plan: Plan = context.resources.eco_plans.of(folder)
    if not context.partition_key.endswith(f"-{plan.candidate.hash}"):
        raise BadInput(f"{context.partition_key} is no longer what {folder} holds. Run {plan.candidate.key}.")
    return plan


def _evaluation(step: Step, deps: Deps, *, may_start: bool = False) -> Evaluation:
    """The stored run that this Dagster run works on. An asset that is materialized alone uses the latest run."""
    plan, options = _current_plan(step, deps), step.context.resources.eco_eval_options
    archive = Archive(step.store, plan.name)
    if run_id := step.store.find(step.outcome_key, str):
        run = archive.run(run_id)
    elif may_start:
        run = open_run(plan, archive, RunOptions(options.replicates, options.max_cases, options.rescore))
        step.store.save(step.outcome_key, run.id)
    elif earlier := archive.run_ids(plan.candidate.hash):
        run = archive.run(earlier[0])
    else:
        raise BadInput(f"{plan.candidate.key} has no outputs yet. Materialize replicate_outputs first.")
    evaluation = Evaluation(plan, archive, run, step.context.run.run_id)
    evaluation.spending.unattended = options.unattended
    return evaluation


def _champion(step: Step, evaluation: Evaluation) -> Champion:
    return verified_champion(evaluation.plan, step.store, step.context.resources.eco_eval_options.baseline)


def _of_scores(plan: Plan, judged: bool, revision: str | None = None) -> Metadata:
    scorers = [each for each in plan.scorers if each.judged == judged]
    stored = [StoredScores(scores_key(plan, each, revision), each.metric_ids) for each in scorers]
    return {
        "metrics": ", ".join(metric for each in stored for metric in each.metrics) or "none",
        STORED_SCORES: dg.MetadataValue.json(msgspec.to_builtins(stored)),
    }


def _of_golden_set(plan: Plan) -> Metadata:
    cases = plan.golden.cases
    coverage = {
        label: Counter(value for case in cases for value in case.label_values(label)) for label in plan.settings.slices
    }
    counts = {label: dict(values.most_common(ROWS_SHOWN)) for label, values in coverage.items() if values}
    return {"cases": len(cases), "version": plan.golden.version, "source": plan.golden.source, "coverage": counts}


def _of_smoke(smoke: SmokeResult | None) -> Metadata:
    if smoke is None:
        return {"result": "no smoke set"}
    failures = [{"case": name, "why": why} for name, why in smoke.failures.items()]
    return {
        "result": "passed" if smoke.passed else "failed",
        "score": smoke.score,
        "failures": table(failures[:ROWS_SHOWN]),
    }


def _of_run(steps: Evaluation) -> Metadata:
    run = steps.run
    stored_at = f"{steps.archive.store.url}/{steps.archive.key(run.id, 'outputs')}"
    return {"cases": run.cases, "replicates": run.replicates, "preview": run.preview, "stored at": stored_at}


def _of_judge(judge: JudgeStanding | None) -> Metadata:
    return {"judge": judge.revision or judge.model, "judge check": judge.reason} if judge else {}


def _of_scorecard(scorecard: Scorecard) -> Metadata:
    measured = {} if scorecard.preview else scorecard.metrics | scorecard.resources
    return {
        "scores": table(metric_rows(scorecard), "metric", "verdict"),
        **{f"median {name}": metric.median for name, metric in measured.items() if metric.median is not None},
        "flaky cases": len(scorecard.flaky),
        "target errors": scorecard.target_errors,
        "evaluation": scorecard.evaluation,
        "notes": " ".join(map(str, scorecard.notes)) or "none",
    }


def _of_comparison(plan: Plan, decision: Decision) -> Metadata:
    """The candidate comes first, since an overview goes on showing this when a later one's run ends early."""
    shown: Metadata = {"candidate": plan.candidate.key, "verdict": decision.headline}
    if reasons := decision.gate.reasons:
        shown["reasons"] = table([{"reason": reason} for reason in reasons])
    if not (comparison := decision.comparison):
        return shown
    return shown | {
        "champion": comparison.baseline,
        "differences": table(comparison_rows(comparison), "metric", "finding"),
        **{f"change in {name}": found.difference for name, found in comparison.metrics.items()},
        "newly broken": comparison.broken[:ROWS_SHOWN],
        "removed or edited cases": (comparison.removed + comparison.edited)[:ROWS_SHOWN],
    }
