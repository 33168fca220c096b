"""From the golden set to the gate."""

import dagster as dg

from eco_eval.defs.evaluation import metadata
from eco_eval.defs.evaluation.candidates import by_candidate, current_plan, steps_of
from eco_eval.golden.case import keep_version
from eco_eval.promotion.ledger import read_ledger
from eco_eval.promotion.promote import champion_of
from eco_eval.promotion.review import markdown_text
from eco_eval.spec.ecosystem import Ecosystem, identifier

Context = dg.AssetExecutionContext


def evaluation_assets(ecosystem: Ecosystem, shards: int) -> list[dg.AssetsDefinition]:
    folder, shared = ecosystem.folder, by_candidate(ecosystem)

    @dg.asset(**shared)
    def golden_set(context: Context) -> dg.MaterializeResult:
        """The cases, checked and kept under their version."""
        plan = current_plan(context, folder)
        keep_version(context.resources.eco_store.open(), plan.name, plan.golden)
        return dg.MaterializeResult(metadata=metadata.of_golden_set(plan))

    @dg.asset(**shared)
    def smoke_gate(context: Context) -> dg.MaterializeResult:
        """A few cases that must all pass offline."""
        with steps_of(context, folder, may_start=True) as steps:
            if (smoke := steps.smoke()) and not smoke.passed:
                steps.decide(champion_of(read_ledger(steps.archive.store, steps.plan.name)))
                raise dg.Failure("The smoke gate failed.", metadata.of_smoke(smoke), allow_retries=False)
            return dg.MaterializeResult(metadata=metadata.of_smoke(smoke))

    # Together the shards use the whole rate limit, so they wait for the smoke gate's calls.
    parts = [_shard(ecosystem, number, shards, [golden_set, smoke_gate]) for number in range(shards) if shards > 1]

    @dg.asset(**shared, deps=parts or [golden_set, smoke_gate])
    def replicate_outputs(context: Context) -> dg.MaterializeResult:
        """The target's output for every case and replicate."""
        with steps_of(context, folder, may_start=True) as steps:
            steps.collect()
            return dg.MaterializeResult(metadata=metadata.of_run(steps))

    @dg.asset(**shared, deps=[replicate_outputs])
    def case_scores(context: Context) -> dg.MaterializeResult:
        """The scores that need no judge."""
        with steps_of(context, folder) as steps:
            steps.score()
            return dg.MaterializeResult(metadata=metadata.of_scorers(steps.plan, judged=False))

    @dg.asset(**shared, deps=[replicate_outputs])
    def ragas_scores(context: Context) -> dg.MaterializeResult:
        """The judge's check, then its scores: RAGAS and rubrics."""
        with steps_of(context, folder) as steps:
            standing = metadata.of_judge(steps.judge())
            return dg.MaterializeResult(metadata=standing | metadata.of_scorers(steps.plan, judged=True))

    @dg.asset(**shared, deps=[smoke_gate, case_scores, ragas_scores])
    def scorecard(context: Context) -> dg.MaterializeResult:
        """Each metric's median, noise band and verdict."""
        with steps_of(context, folder) as steps:
            return dg.MaterializeResult(metadata=metadata.of_scorecard(steps.scorecard()))

    gate = dg.AssetCheckSpec(
        "gate",
        asset=[identifier(ecosystem.name), "champion_comparison"],
        description="May this candidate deploy?",
        blocking=True,
        partitions_def=shared["partitions_def"],
    )

    @dg.asset(**shared, deps=[scorecard], check_specs=[gate])
    def champion_comparison(context: Context) -> dg.MaterializeResult:
        """The paired difference from the champion. The gate is checked here, since a regression closes it."""
        with steps_of(context, folder) as steps:
            found = steps.decide(champion_of(read_ledger(steps.archive.store, steps.plan.name)))
        check = dg.AssetCheckResult(
            passed=found.gate.decision == "pass",
            severity=dg.AssetCheckSeverity.WARN if found.gate.allow_deploy else dg.AssetCheckSeverity.ERROR,
            description=markdown_text(found.headline),
            metadata={"decision": found.gate.decision, "reasons": found.gate.reasons},
        )
        return dg.MaterializeResult(metadata=metadata.of_comparison(found), check_results=[check])

    return [
        golden_set,
        smoke_gate,
        *parts,
        replicate_outputs,
        case_scores,
        ragas_scores,
        scorecard,
        champion_comparison,
    ]


def _shard(ecosystem: Ecosystem, number: int, shards: int, deps: list[dg.AssetsDefinition]) -> dg.AssetsDefinition:
    @dg.asset(**by_candidate(ecosystem, "shards"), name=f"outputs_shard_{number}", deps=deps)
    def shard(context: Context) -> None:
        """One worker's share of the target's calls."""
        with steps_of(context, ecosystem.folder, may_start=True) as steps:
            steps.collect(number, shards)

    return shard
