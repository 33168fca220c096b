"""Scores a router in each of its modes, on the same turns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import combinations
from typing import Any

import numpy as np

from eco_eval.errors import BadInput
from eco_eval.experiments.compile import Serving
from eco_eval.experiments.race import Entrant, Race
from eco_eval.experiments.records import Lane, Mode, Pair, RoutingReport
from eco_eval.experiments.variants import side_by_side
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import rows_by_label
from eco_eval.plan.plan import Plan
from eco_eval.results.classes import add_classes
from eco_eval.results.metrics import summarise
from eco_eval.results.scorecard import Metric
from eco_eval.results.table import Table, load_table
from eco_eval.run.limits import require_measured
from eco_eval.run.log import Batch
from eco_eval.run.scoring import stored_scores
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import NO_LABEL
from eco_eval.scorers.categorical import Categorical, is_acceptable
from eco_eval.scorers.field_scorer import lacking
from eco_eval.scorers.fields import as_list
from eco_eval.stats.noise import DIGITS
from eco_eval.store import Store
from eco_eval.store.keys import Key

SIGNS_OF_A_MODEL = ("calls", "total_tokens")
"""In `usage`, besides a cost, a model's name and the tokens in and out."""


@dataclass(frozen=True)
class Measured:
    """A mode's figures, and the turn-by-turn evidence for comparing it."""

    mode: Mode
    table: Table
    chosen: list[Any]
    unpriced: bool
    """Whether some turn used a model and reported no cost."""


def measure(plan: Plan, name: str, batch: Batch) -> Measured:
    """One mode's figures. The marginal cost and latency are filled in later, once all modes are known."""
    (scorer,), cases, settings = plan.scorers, batch.cases, plan.settings
    assert isinstance(scorer, Categorical)
    outputs, stored, shape = batch.trials(), stored_scores(plan, None), (len(cases), settings.most_replicates)
    pairs = list(zip((case for case in cases for _ in range(settings.most_replicates)), outputs, strict=True))
    answers: list[Any] = [{} if output.error else output.unmasked() for output in outputs]
    chosen = [lookup(answer, scorer.output_path) for answer in answers]
    if all(lane is MISSING for lane in chosen):
        raise BadInput(
            f"In mode {name}, {lacking(answers[0], scorer.output_path).reason}. Return it, or set routing.field."
        )
    turns = [(scorer.wanted(case), lane) for (case, _), lane in zip(pairs, chosen, strict=True)]
    scores = [score for (score,) in batch.scores(stored[0].key)]
    table = load_table([batch], stored)
    groups = {label: table.groups(label) for label in settings.slices}
    accuracy = summarise(table.columns[scorer.id], groups=groups, clusters=table.clusters(settings.cluster_by))
    assert accuracy.median is not None and accuracy.interval is not None
    strict = np.reshape([is_acceptable(lane, as_list(wanted)[0]) for wanted, lane in turns], shape)
    # Each turn's median, so that loading a model is not charged to whichever mode ran first.
    latency = np.median(np.reshape([output.latency for output in outputs], shape), axis=1)
    used_model = [_used_model(output, answer) for output, answer in zip(outputs, answers, strict=True)]
    add_classes(accuracy, table.columns[scorer.id], lanes := sorted(rows_by_label(cases, scorer.class_label or "")))
    confusion = _with_every_cell(accuracy, lanes)
    mode = Mode(
        accuracy=accuracy.median,
        band=accuracy.band,
        interval=accuracy.interval,
        strict_accuracy=round(float(np.median(strict.mean(axis=0))), DIGITS),
        cost=round(sum(output.cost or 0 for output in outputs) / len(outputs), DIGITS),
        marginal_cost=0.0,
        model_share=sum(used_model) / len(outputs),
        latency=float(latency.mean()),
        latency_p95=float(np.quantile(latency, 0.95)),
        marginal_latency=0.0,
        errors=sum(output.error is not None for output in outputs),
        lanes={lane: _lane(accuracy, lane) for lane in confusion},
        confusion=confusion,
        slices=accuracy.slices,
        misrouted={
            output.case: output.error or score.reason
            for output, score in zip(outputs, scores, strict=True)
            if score.value != 1
        },
    )
    unpriced = any(used and output.cost is None for used, output in zip(used_model, outputs, strict=True))
    return Measured(mode, table, chosen, unpriced)


def _with_every_cell(metric: Metric, lanes: list[str]) -> dict[str, dict[str, float]]:
    columns = dict.fromkeys([*lanes, *(chosen for row in metric.confusion.values() for chosen in row)])
    return {
        lane: {
            "(no lane)" if each == NO_LABEL else each: metric.confusion.get(lane, {}).get(each, 0.0) for each in columns
        }
        for lane in lanes
    }


def _lane(metric: Metric, lane: str) -> Lane:
    routed = sum(row.get(lane, 0.0) for row in metric.confusion.values())
    if found := metric.classes.get(lane):
        return Lane(found.precision, found.recall, found.cases, routed)
    return Lane(0.0 if routed else None, None, 0.0, routed)


def _used_model(output: Trial, answer: dict[str, Any]) -> bool:
    reported = (lookup(answer, f"usage.{key}") for key in SIGNS_OF_A_MODEL)
    return any((output.cost, output.model, output.input_tokens, output.output_tokens, *reported))


def evaluate_modes(plan: Plan, modes: Mapping[str, Serving], store: Store) -> RoutingReport:
    """Run every mode on every turn. Unlike a sweep it drops none, since the report shows each in full."""
    measured = {}
    with side_by_side(plan, store, "routing", list(modes.values()), plan.scorers) as (engine, logs):
        batches = {name: log.batch() for name, log in zip(modes, logs, strict=True)}
        engine.run((log.sample(1, 1) for log in logs), "Starting the router")  # so that few calls wait for start-up
        engine.run(batches.values(), "Routing in each mode")
        for name, batch in batches.items():
            with batch.log.discarded_unless_measured():
                require_measured(f"mode {name}", plan.settings.max_error_rate, batch.trials())
            measured[name] = measure(plan, name, batch)
        store.save(Key.ROUTING(plan.name), report := _report(plan, measured))
    return report


def _report(plan: Plan, measured: Mapping[str, Measured]) -> RoutingReport:
    modes = {name: each.mode for name, each in measured.items()}
    # An unknown cost must not count as zero. Sorting is stable, so ties keep the config's order.
    priced = not any(each.unpriced for each in measured.values())
    order = sorted(modes, key=lambda name: modes[name].cost if priced else 0)
    for mode in modes.values():
        mode.marginal_cost = round(mode.cost - modes[order[0]].cost, DIGITS)
        mode.marginal_latency = mode.latency - modes[order[0]].latency
    clusters = next(iter(measured.values())).table.clusters(plan.settings.cluster_by)
    metric = plan.scorers[0].id
    # Modes that cost the same keep their order, so each counts as twice as dear as the one before.
    entrants = [Entrant(measured[name].table.columns[metric], 2.0**place) for place, name in enumerate(order)]
    race = Race(entrants.__getitem__, len(order), [], plan.settings.most_replicates, clusters, plan.tolerances[metric])
    race.decide()
    recommended, pairs = order[race.recommended() or 0], list(_pairs(race, order))
    return RoutingReport(
        modes=modes,
        recommended=recommended,
        headline=_explain(recommended, modes, pairs),
        pairs=pairs,
        ecosystem=plan.name,
        golden_set=plan.golden.version,
        turns=len(plan.golden.cases),
        replicates=plan.settings.most_replicates,
        created=datetime.now(UTC),
        notes=list(_notes(measured)),
    )


def _pairs(race: Race, names: Sequence[str]) -> Iterator[Pair]:
    for cheaper, dearer in combinations(range(len(names)), 2):
        if found := race.difference(cheaper, dearer):
            ahead, behind = (dearer, cheaper) if found.gain > 0 else (cheaper, dearer)
            has_won = behind in race.beaten_by and race.beats(ahead, behind)
            p_value = min(race.rivals * min(found.p_better, found.p_worse), 1.0)
            figures = found.difference, found.interval, p_value, found.detectable
            yield Pair(names[cheaper], names[dearer], *figures, names[ahead] if has_won else None)


def _explain(recommended: str, modes: Mapping[str, Mode], pairs: Sequence[Pair]) -> str:
    """The recommendation and its reason, in one sentence."""
    named = {name: f"{name} ({mode.accuracy:.1%})" for name, mode in modes.items()}
    best = max(modes, key=lambda name: modes[name].accuracy)
    if modes[best].accuracy > modes[recommended].accuracy:
        reason = f"{named[best]} is not ahead beyond noise, and is no cheaper"
    elif beaten := [pair.cheaper for pair in pairs if pair.winner == pair.dearer == recommended]:
        reason = f"it beats {', '.join(named[name] for name in beaten)} beyond noise"
    else:
        reason = "it is the cheapest mode that no other beats" if pairs else "it is the only mode"
    return f"Use {named[recommended]}: {reason}."


def _notes(measured: Mapping[str, Measured]) -> Iterator[str]:
    for name, each in measured.items():
        if each.unpriced:
            yield f"{name} used a model and reported no usage.cost, so modes count as cheapest first in config order."
        if each.mode.errors:
            yield f"{each.mode.errors} calls failed in mode {name}, and count as misrouted."
    for (name, one), (other_name, other) in combinations(measured.items(), 2):
        if one.chosen == other.chosen and one.mode.model_share == other.mode.model_share:
            yield f"{name} and {other_name} routed every turn alike. Does the target read the keys that they set?"
