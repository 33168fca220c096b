"""Scores a router in each of its modes, on the same turns."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import combinations

from eco_eval.experiments.race import Entrant, Race
from eco_eval.experiments.routing.measure import Measured, measure
from eco_eval.experiments.routing.modes import Serving
from eco_eval.experiments.routing.records import Mode, Pair, RoutingReport
from eco_eval.experiments.variants import side_by_side
from eco_eval.plan.plan import Plan
from eco_eval.run.limits import require_measured
from eco_eval.stats.noise import DIGITS
from eco_eval.store import Store
from eco_eval.store.keys import Key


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
