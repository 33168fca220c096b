"""From the golden set to the gate."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dagster as dg

from eco_eval.defs.evaluation import metadata
from eco_eval.defs.evaluation.candidates import Context, by_candidate, current_plan, evaluation_of
from eco_eval.defs.upstream import Deps
from eco_eval.gate.decision import Decision
from eco_eval.gate.evaluation import Evaluation
from eco_eval.gate.evidence import Champion
from eco_eval.golden.case import keep_version
from eco_eval.promotion.promote import verified_champion
from eco_eval.spec.ecosystem import Ecosystem, identifier
from eco_eval.wording import markdown_text


def evaluation_assets(ecosystem: Ecosystem, shards: int, deps: Deps) -> list[dg.AssetsDefinition]:
    shared, working_on = by_candidate(ecosystem), partial(evaluation_of, ecosystem=ecosystem, deps=deps)
    upstream = [dg.AssetDep(key, partition_mapping=dg.AllPartitionMapping()) for key in deps]

    def blocking_check(asset: str, name: str, question: str) -> list[dg.AssetCheckSpec]:
        key, partitions = [identifier(ecosystem.name), asset], shared["partitions_def"]
        return [dg.AssetCheckSpec(name, asset=key, description=question, blocking=True, partitions_def=partitions)]

    @dg.asset(**shared)
    def golden_set(context: Context) -> dg.MaterializeResult:
        """The cases, checked and kept under their version."""
        plan = current_plan(context, ecosystem, deps)
        keep_version(context.resources.eco_store.open(ecosystem.project), plan.name, plan.golden)
        version = dg.DataVersion(plan.golden.version)
        return dg.MaterializeResult(metadata=metadata.of_golden_set(plan), data_version=version)

    @dg.asset(**shared, deps=upstream, check_specs=blocking_check("smoke_gate", "smoke", "Did every smoke case pass?"))
    def smoke_gate(context: Context) -> Iterator[dg.AssetCheckResult | dg.MaterializeResult]:
        """A few cases that must all pass offline. If one fails, the run ends here and nothing more is called."""
        with working_on(context, may_start=True) as evaluation:
            smoke = evaluation.smoke()
            refusal = _decide(context, evaluation) if smoke and not smoke.passed else None
        shown = metadata.of_smoke(smoke)
        yield dg.AssetCheckResult(passed=refusal is None, metadata=shown)
        if refusal:  # a failed check alone would leave the partition green
            raise dg.Failure("The smoke gate failed.", shown, allow_retries=False)
        yield dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(evaluation.plan.candidate.hash))

    before_calls = [golden_set, smoke_gate, *upstream]

    def shard(number: int) -> dg.AssetsDefinition:
        @dg.asset(**by_candidate(ecosystem, "shards"), name=f"outputs_shard_{number}", deps=before_calls)
        def outputs_shard(context: Context) -> dg.MaterializeResult:
            """One worker's share of the target's calls."""
            with working_on(context, may_start=True) as evaluation:
                evaluation.collect(_champion(context, evaluation), number, shards)
                return _result(evaluation, {})

        return outputs_shard

    parts = [shard(number) for number in range(shards) if shards > 1]

    @dg.asset(**shared, deps=parts or before_calls)
    def replicate_outputs(context: Context) -> dg.MaterializeResult:
        """The target's output for every case and replicate."""
        with working_on(context, may_start=True) as evaluation:
            evaluation.collect(_champion(context, evaluation))
            return _result(evaluation, metadata.of_run(evaluation))

    @dg.asset(**shared, deps=[replicate_outputs])
    def case_scores(context: Context) -> dg.MaterializeResult:
        """The scores that need no judge."""
        with working_on(context) as evaluation:
            evaluation.score()
            return _result(evaluation, metadata.of_scorers(evaluation.plan, judged=False))

    @dg.asset(**shared, deps=[replicate_outputs])
    def ragas_scores(context: Context) -> dg.MaterializeResult:
        """The judge's check, then its scores: RAGAS and rubrics."""
        with working_on(context) as evaluation:
            standing = metadata.of_judge(evaluation.judge())
            return _result(evaluation, standing | metadata.of_scorers(evaluation.plan, judged=True))

    @dg.asset(**shared, deps=[smoke_gate, case_scores, ragas_scores])
    def scorecard(context: Context) -> dg.MaterializeResult:
        """Each metric's median, noise band and verdict."""
        with working_on(context) as evaluation:
            return _result(evaluation, metadata.of_scorecard(evaluation.scorecard()))

    gate = blocking_check("champion_comparison", "gate", "May this candidate deploy?")

    @dg.asset(**shared, deps=[scorecard], check_specs=gate)
    def champion_comparison(context: Context) -> dg.MaterializeResult:
        """The paired difference from the champion. The gate is checked here, since a regression closes it."""
        with working_on(context) as evaluation:
            decision = _decide(context, evaluation)
        check = dg.AssetCheckResult(
            passed=decision.gate.decision == "pass",
            severity=dg.AssetCheckSeverity.WARN if decision.gate.allow_deploy else dg.AssetCheckSeverity.ERROR,
            description=markdown_text(decision.headline),
            metadata={"decision": decision.gate.decision, "reasons": decision.gate.reasons},
        )
        return _result(evaluation, metadata.of_comparison(decision), check_results=[check])

    scores = [case_scores, ragas_scores, scorecard]
    return [golden_set, smoke_gate, *parts, replicate_outputs, *scores, champion_comparison]


def _decide(context: Context, evaluation: Evaluation) -> Decision:
    return evaluation.decide(_champion(context, evaluation))


def _champion(context: Context, evaluation: Evaluation) -> Champion:
    return verified_champion(evaluation.plan, evaluation.archive.store, context.resources.eco_eval_options.baseline)


def _result(evaluation: Evaluation, shown: metadata.Metadata, **more: Any) -> dg.MaterializeResult:
    """The data version is the run's number and the candidate's hash, since a rerun gives new data."""
    return dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(evaluation.run.id), **more)
