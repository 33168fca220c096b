"""Races the variants of the serving config, and recommends the cheapest that none beats."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

import numpy as np

from eco_eval.errors import CannotMeasure
from eco_eval.experiments.compile import Variant, compile_variants
from eco_eval.experiments.race import Race
from eco_eval.experiments.records import Sweep, VariantResult
from eco_eval.experiments.standings import Standing, SweepGate
from eco_eval.experiments.variants import side_by_side, unfinished_prefix, variant_log
from eco_eval.files.lookup import as_text
from eco_eval.plan.plan import Plan
from eco_eval.promotion.policy import count_as_attempts
from eco_eval.results.opponent import against
from eco_eval.results.table import Table
from eco_eval.run.engine import Engine
from eco_eval.run.limits import require_measured
from eco_eval.run.log import TrialLog
from eco_eval.run.records import StoredScores
from eco_eval.run.smoke import run_smokes
from eco_eval.scorers.base import Scorer
from eco_eval.stats.noise import case_means
from eco_eval.store import Store
from eco_eval.store.keys import Key

CASES_WITH_OUTPUTS = 100
UNKNOWN_COST = "Cost is unknown, so quality alone decided. Return usage.cost or tokens, or add `price` to serving."


def sweep(plan: Plan, store: Store) -> Sweep:
    """Race the variants, or finish the race that was interrupted. It changes nothing that is served or gated."""
    variants, deciding = compile_variants(plan), plan.deciding or [plan.scorers[0].id]
    deciding = deciding[:1] if deciding[0] in plan.macro_f1s else deciding  # it cannot be averaged case by case
    # A judge's calls are spent only on the metrics that decide, or have a threshold.
    needed = {*deciding, *plan.settings.thresholds, *plan.settings.slice_thresholds}
    scorers = [each for each in plan.scorers if not each.judged or needed.intersection(each.metric_ids)]
    with side_by_side(plan, store, "sweeps", [each.serving for each in variants], scorers) as (engine, logs):
        if any(each.needs_opponent for each in scorers):
            served = variant_log(
                plan, store, unfinished_prefix(plan, "sweeps"), plan.ecosystem.serving, logs[0].replicates
            )
            engine.scorers = _against_served(replace(plan, scorers=scorers), engine, served)
        scores = [StoredScores(key, scorer.metric_ids) for key, scorer in engine.scorers.items()]
        gate = SweepGate(plan, store, engine.session)
        standings, cases = [Standing(plan, log, scores, deciding, gate) for log in logs], list(logs[0].cases)
        smokes = run_smokes(plan, engine.session, [each.serving for each in variants]) if plan.smoke else []
        for standing, smoke in zip(standings, smokes, strict=False):
            if not smoke.passed:
                standing.refuse(f"the smoke gate failed: {smoke.reason}")
        order = [logs[0].rows[case.name] for case in logs[0].shuffled]
        race = Race(lambda number: standings[number].entrant, len(logs), order, logs[0].replicates)
        race.clusters = Table(cases, {}, []).clusters(plan.settings.cluster_by)
        race.tolerance = fmean(plan.tolerances[name] for name in deciding)
        engine.run((logs[number].sample(1, 1) for number in race.standing()), "Starting the variants")
        for steps in race.rounds():
            batches = {n: logs[n].batch((cases[row] for row in rows), replicates) for n, rows, replicates in steps}
            engine.run(batches.values(), "Racing the variants")
            for number, batch in batches.items():
                standings[number].add(batch)
        if all(standing.fault for standing in standings):
            for log in logs:
                store.delete(log.prefix)  # a failed call is a result, so resuming would only find them again
            raise CannotMeasure(f"No variant could be measured. With {variants[0].name}, {standings[0].fault}.")
        found = _report(plan, variants, standings, race, deciding[0])
        store.save(Key.SWEEP(plan.name, found.created), found)
        count_as_attempts(store, plan.name, len(variants) - 1)
    return found


def _against_served(plan: Plan, engine: Engine, served: TrialLog) -> dict[str, Scorer]:
    """On a preference, each variant meets the current `serving`, and not the other variants."""
    replace(engine, scorers={}).run([batch := served.batch(replicates=1)], "Calling the system as it is served")
    with served.discarded_unless_measured():
        require_measured("the current serving config", plan.settings.max_error_rate, batch.trials())
    return Engine.of(plan, engine.session, None, against(plan, "served", batch).scorers).scorers


def _report(plan: Plan, variants: Sequence[Variant], standings: Sequence[Standing], race: Race, metric: str) -> Sweep:
    results, winner = [], race.recommended()
    for number, (variant, standing) in enumerate(zip(variants, standings, strict=True)):
        metrics = {name: column.mean().value for name, column in standing.columns.items() if column.is_scored}
        result = VariantResult(
            variant.name,
            variant.overrides,
            variant.serving,
            quality=metrics.get(metric),
            metrics=metrics,
            cost=standing.entrant.cost,
            latency=standing.mean_latency,
            calls=standing.calls,
            cases=int((~np.isnan(standing.latency[:, 0])).sum()),
            status="recommended" if number == winner else "unbeaten",
        )
        if standing.fault:
            result.status, result.why = "failed", standing.fault
        elif standing.objection:
            result.status, result.why = "blocked", standing.objection
        elif number in race.beaten_by:
            result.status, result.why = "dropped", f"really worse than {variants[race.beaten_by[number]].name}"
        results.append(result)
    return Sweep(
        variants=results,
        recommended=None if winner is None else results[winner].overrides,
        headline=_refusal(results)
        if winner is None
        else _headline(metric, results, results[winner], results[race.leader()]),
        adopt=[] if winner is None else _way_to_adopt(plan, results[winner].overrides),
        ecosystem=plan.name,
        candidate=plan.candidate.key,
        metric=metric,
        lower_is_better=metric in plan.scorer_of and plan.scorer_of[metric].lower_is_better,
        calls=sum(result.calls for result in results),
        full_grid_calls=len(results) * len(standings[0].log.batch()),
        grid=(grid := _grid(standings, metric)),
        outputs=_outputs(standings, list(grid)[:CASES_WITH_OUTPUTS]),
        created=datetime.now(UTC),
        notes=[UNKNOWN_COST] if _lacks_a_cost(results) else [],
    )


def _grid(standings: Sequence[Standing], metric: str) -> dict[str, list[float | None]]:
    means = np.ma.masked_invalid([case_means(standing.columns[metric].values) for standing in standings]).T.round(3)
    cases, rows = standings[0].log.cases, means.tolist()
    return {cases[row].name: rows[row] for row in np.argsort(-means.std(axis=1).filled(0), kind="stable")}


def _outputs(standings: Sequence[Standing], names: list[str]) -> dict[str, list[str | None]]:
    said = [standing.outputs(names) for standing in standings]
    return {name: [each.get(name) for each in said] for name in names}


def _headline(metric: str, results: Sequence[VariantResult], winner: VariantResult, leader: VariantResult) -> str:
    unbeaten = any(result.status == "unbeaten" for result in results)
    if leader is not winner:
        reason = f"{leader.name} ({leader.quality or 0:.3f}) costs more, and is not ahead beyond noise"
    elif unbeaten and _lacks_a_cost(results):
        reason = "it leads, though not beyond noise, and costs are unknown"
    elif unbeaten:
        reason = "it leads, though not beyond noise, and no other unbeaten variant is cheaper"
    else:
        reason = (
            "every other variant is really worse, or could not ship" if len(results) > 1 else "it is the only variant"
        )
    return f"Recommended: {winner.name}, with {metric} {winner.quality or 0:.3f}; {reason}."


def _refusal(results: Sequence[VariantResult]) -> str:
    best = max((each for each in results if each.status == "blocked"), key=lambda each: each.quality or 0)
    return f"No variant could ship. With {best.name}, {best.why}."


def _way_to_adopt(plan: Plan, overrides: dict[str, Any]) -> list[str]:
    """The steps to make the winner the candidate. It needs a run of its own, since being picked inflates its score."""
    folder = shlex.quote(plan.ecosystem.source.name.removesuffix("ecosystem.yaml").rstrip("/") or ".")
    options = [f"--set {shlex.quote(f'{key}={_as_typed(value)}')}" for key, value in overrides.items()]
    written = ", ".join(f"`{key}: {_as_typed(value)}`" for key, value in overrides.items())
    steps = [f"Confirm it on a run of its own: `{' '.join(['eco-eval run', folder, *options])}`"]
    if overrides:
        steps.append(
            f"To keep it, write {written} under `serving` in ecosystem.yaml. That run then counts for the gate."
        )
    return steps


def _as_typed(value: Any) -> str:
    return f"{{file: {as_text(value['file'])}}}" if isinstance(value, dict) and [*value] == ["file"] else as_text(value)


def _lacks_a_cost(results: Sequence[VariantResult]) -> bool:
    return any(result.cost is None for result in results if result.status in ("recommended", "unbeaten"))
