"""How often the gate and the promotion rule are wrong, over single runs and over a team's history.

Seeded simulated scores go through the product's own scorecard, comparison, rules, stop policy and promotion policy.
In the simulated system 70% of cases are always right, 10% always wrong and 20% coin flips: its true score is 0.8.
"""

import sys
import tempfile
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import yaml

from eco_eval.gate.auto import AutoStop
from eco_eval.gate.baseline import with_regressions
from eco_eval.gate.evidence import Champion, Evidence
from eco_eval.gate.rules import RULES
from eco_eval.judges import LLM_TOLERANCE
from eco_eval.plan.compile import compile_plan
from eco_eval.promotion.policy import beats
from eco_eval.results.comparison import Comparison
from eco_eval.results.pairing import pair
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.summary import metrics_of
from eco_eval.results.table import Calls, Column, Table
from eco_eval.results.thresholds import with_verdicts
from eco_eval.spec.ecosystem import load_ecosystem

TRUE_SCORE, SLICE_SIZE = 0.8, 30


@cache
def plan_of(cases=200, metrics=1, slices=0, threshold=0.0, replicates=3, tolerance=0.0, scorer=None):
    """With slices, the first has 30 cases and the others share the rest."""
    folder = Path(tempfile.mkdtemp(prefix="eco-eval-error-rates-"))
    groups = [0 if n < SLICE_SIZE else 1 + n % (slices - 1) for n in range(cases)] if slices else [None] * cases
    rows = [
        {"name": f"c{n:04d}", "inputs": {"n": n}, "expected": {"answer": "a"}, "labels": {"language": group}}
        for n, group in enumerate(groups)
    ]
    evaluation = {
        "golden_set": "cases.jsonl",
        "metrics": [{"id": f"m{n}", "scorer": "categorical", "field": "answer"} for n in range(metrics)],
        "thresholds": {"m0": threshold},
        "replicates": replicates,
        "tolerance": {"m0": tolerance},
    }
    if scorer == "preference":
        evaluation |= {"metrics": [{"id": "m0", "scorer": scorer, "criteria": "Is better."}], "judge": {"model": "llm"}}
    config = {"name": "sim", "target": {"python": "app:f"}, "evaluation": evaluation, "promotion": {"quality": "m0"}}
    (folder / "cases.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(rows))
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config))
    return compile_plan(load_ecosystem(folder), verify=False)


def system(rng, plan, coin_flips=0.2):
    """Each case's chance of being right, for each metric."""
    cases = len(plan.golden.cases)
    counts = np.rint(np.array([TRUE_SCORE - coin_flips / 2, 1 - TRUE_SCORE - coin_flips / 2, coin_flips]) * cases)
    return {name: rng.permutation(np.repeat([1.0, 0.0, 0.5], counts.astype(int))) for name in plan.scorer_of}


def changed(rng, chances, points, among=None):
    """The first metric loses cases that were always right, or gains cases that were always wrong."""
    first = chances["m0"].copy()
    rows = np.flatnonzero(first[:among] == (points < 0))
    first[rng.choice(rows, min(round(abs(points) * len(first) / 100), len(rows)), replace=False)] = points > 0
    return chances | {"m0": first}


def table_of(plan, values, rows=slice(None)):
    cases = np.array(plan.golden.cases, object)[rows].tolist()
    shape = values["m0"][rows].shape
    columns = {name: Column(each[rows], np.zeros(shape, bool), np.ones(len(cases))) for name, each in values.items()}
    return Table(cases, columns, [Calls.empty(shape)])


def draw(rng, chances, replicates=3):
    return {name: (rng.random((len(each), replicates)) < each[:, None]) * 1.0 for name, each in chances.items()}


def compared(plan, champion, challenger, newest=None):
    comparison = Comparison("champion", "challenger", "1", False, 0)
    pair(plan, comparison, table_of(plan, champion), table_of(plan, challenger), newest)
    return with_regressions(comparison, plan)


def is_refused(plan, values, comparisons=(), newest=None, rechecks=None):
    return bool(findings_on(plan, table_of(plan, values), comparisons, newest, rechecks))


def findings_on(plan, table, comparisons=(), newest=None, rechecks=None):
    """The gate's rules, on these scores."""
    fields = dict.fromkeys(field.name for field in msgspec.structs.fields(Scorecard) if field.required)
    fields |= {"metrics": metrics_of(plan, table), "resources": {}, "target_error_rate": 0, "evaluated": plan.candidate}
    fields |= {"replicates": table.replicates, "created": datetime.now(UTC)}
    scorecard = Scorecard(**fields, newest=metrics_of(plan, table.newest(newest)) if newest else {})
    evidence = Evidence(plan, None, Champion(), with_verdicts(scorecard, plan.settings), None, [], list(comparisons))
    evidence.rechecks = rechecks or {}
    return [finding for rule in RULES for finding in rule(evidence)]


def short_of_threshold(rng, points=0, cases=200, runs=1):
    plan = plan_of(cases, threshold=TRUE_SCORE)
    values = draw(rng, changed(rng, system(rng, plan), -points), 3 * runs)
    return is_refused(plan, values, newest=3 if runs > 1 else None)


def below_champion(rng, points=0, cases=200, metrics=1, slices=0, runs=1, half_a_slice=False):
    plan = plan_of(cases, metrics, slices)
    chances, newest = system(rng, plan), 3 if runs > 1 else None
    worse = changed(rng, chances, -points)
    if half_a_slice:
        worse["m0"][rng.choice(SLICE_SIZE, SLICE_SIZE // 2, replace=False)] = 0
    comparison = compared(plan, draw(rng, chances), draw(rng, worse, 3 * runs), newest)
    return bool(comparison.regressions)


def reshuffled(rng, chances, share=0.2):
    """An equally good system that is right on other cases, as a reworded prompt is."""
    first, rows = chances["m0"].copy(), np.flatnonzero(rng.random(len(chances["m0"])) < share)
    first[rows] = rng.permutation(first[rows])
    return chances | {"m0": first}


def takes_prod(rng, points=0, cases=200, attempts=(1,), other_cases=False):
    """Whether any of these attempts on one champion wins."""
    plan = plan_of(cases)
    chances = system(rng, plan)
    champion = draw(rng, chances)
    for attempt in attempts:
        own = reshuffled(rng, chances) if other_cases else changed(rng, chances, points)
        if beats(plan, compared(plan, champion, draw(rng, own)), attempt)[0]:
            return True
    return False


def decay_is_stopped(rng, nights=4):
    plan = plan_of()
    chances = system(rng, plan)
    champion = draw(rng, chances)
    for _ in range(nights):
        chances = changed(rng, chances, -2)
        if compared(plan, champion, draw(rng, chances)).regressions:
            return True
    return False


class DrawnRun:
    """Stands in for a run under way. Its trials have been drawn already, and end as soon as they are started."""

    has_idle_slots = False

    def __init__(self, plan, values, order):
        self.plan, self.values, self.order, self.known = plan, values, order, np.zeros(values["m0"].shape, bool)

    def start(self, rows, replicates):
        self.known[rows, :replicates] = True

    def finish(self):
        pass

    def so_far(self, rows, replicates):
        known = {name: np.where(self.known, each, np.nan)[:, :replicates] for name, each in self.values.items()}
        return table_of(self.plan, known, rows)

    def whole(self, replicates):
        self.start(self.order, replicates)
        return self.so_far(slice(None), replicates)


def auto_run(rng, points=0, coin_flips=0.2, metrics=1, slices=0):
    """The calls that `auto` makes, whether it refuses, and whether 3 replicates of the same trials would."""
    plan = plan_of(metrics=metrics, slices=slices, threshold=0.65, replicates="auto")
    chances = system(rng, plan, coin_flips)
    champion, values = draw(rng, chances), draw(rng, changed(rng, chances, -points))
    run = DrawnRun(plan, values, rng.permutation(200).tolist())
    policy = AutoStop(plan, run, lambda: [("the champion", table_of(plan, champion))])
    _, replicates = policy.measure()
    counted = {name: each[:, :replicates] for name, each in values.items()}
    refused = policy.clear_no or is_refused(
        plan, counted, [compared(plan, champion, counted)], rechecks=policy.rechecks
    )
    return run.known.sum(), bool(refused), is_refused(plan, values, [compared(plan, champion, values)])


def judged_change(rng, tolerance, cases, points=0):
    """Whether a reworded system regresses, under a judge that rejects 1% to 5% of each system's right answers."""
    plan = plan_of(cases, tolerance=tolerance)
    chances = system(rng, plan, coin_flips=0)
    sides = [
        each["m0"] * (rng.random(cases) > rng.uniform(0.01, 0.05)) for each in (chances, changed(rng, chances, -points))
    ]
    return bool(compared(plan, *(draw(rng, {"m0": each}) for each in sides)).regressions)


def preferred(rng, cases, lead=0.0, by_case=True):
    """Whether a challenger regresses on a preference, and whether it takes prod. A third of the pairs are ties.

    With `by_case`, each case has the same winner in every replicate. Otherwise each replicate is a fresh draw.
    """
    plan = plan_of(cases, tolerance=LLM_TOLERANCE, scorer="preference")
    drawn = rng.choice([0, 0.5, 1], (cases, 1 if by_case else 3), p=[1 / 3 - lead, 1 / 3, 1 / 3 + lead])
    comparison = compared(plan, {"m0": np.full((cases, 3), 0.5)}, {"m0": np.broadcast_to(drawn, (cases, 3))})
    return bool(comparison.regressions), beats(plan, comparison, 1)[0]


def rate(event, trials, **options):
    rng = np.random.default_rng(0)
    return np.mean([event(rng, **options) for _ in range(trials)], axis=0)


MANY = {"metrics": 5, "slices": 8}
BY_SIZE = {
    "At its threshold: refused": (short_of_threshold, {}),
    "5 points short of its threshold: refused": (short_of_threshold, {"points": 5}),
    "Unchanged: regresses": (below_champion, {}),
    "5 points below the champion: regresses": (below_champion, {"points": 5}),
    "An equal first challenger: takes prod": (takes_prod, {}),
    "5 points above the champion: takes prod": (takes_prod, {"points": 5}),
}
HISTORIES = {
    "Unchanged, with 5 metrics and 8 slices: refused": (below_champion, MANY),
    "The same on its fourth run": (below_champion, MANY | {"runs": 4}),
    "One of those metrics is 5 points lower: refused": (below_champion, MANY | {"points": 5}),
    "A slice of 30 loses half its cases: refused": (below_champion, MANY | {"half_a_slice": True}),
    "5 points short of its threshold, on its fourth run: refused": (short_of_threshold, {"points": 5, "runs": 4}),
    "One of 20 identical challengers takes prod": (takes_prod, {"attempts": range(1, 21)}),
    "One of 20 that are as good, on other cases, takes prod": (
        takes_prod,
        {"attempts": range(1, 21), "other_cases": 1},
    ),
    "A true 5-point gain as the 20th attempt takes prod": (takes_prod, {"points": 5, "attempts": [20]}),
    "A decay of 2 points a night is stopped by the fourth": (decay_is_stopped, {}),
}
JUDGED = {
    "As good, with no tolerance": {"tolerance": 0.0},
    "As good, with the default": {"tolerance": LLM_TOLERANCE},
    "5 points worse, with no tolerance": {"tolerance": 0.0, "points": 5},
    "5 points worse, with the default": {"tolerance": LLM_TOLERANCE, "points": 5},
    "10 points worse, with the default": {"tolerance": LLM_TOLERANCE, "points": 10},
}
PREFERRED = {
    "As good, and better on other cases": {},
    "As good, and differs only by chance": {"by_case": False},
    "Its true score is 0.4": {"lead": -0.1},
    "Its true score is 0.6": {"lead": 0.1},
}
AUTO = {
    "Unchanged": {},
    "Unchanged and deterministic": {"coin_flips": 0},
    "Unchanged, with 5 metrics and 8 slices": MANY,
    "5 points worse": {"points": 5},
    "30 points worse": {"points": 30},
}

if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("| One run | 60 cases | 200 | 1,000 |\n|---|---|---|---|")
    for name, (event, options) in BY_SIZE.items():
        print(f"| {name} |", *(f"{rate(event, trials, cases=n, **options):.1%} |" for n in (60, 200, 1000)), flush=True)
    print("\n| A history, at 200 cases | Rate |\n|---|---|")
    for name, (event, options) in HISTORIES.items():
        print(f"| {name} | {rate(event, trials, **options):.1%} |", flush=True)
    print("\n| Under a judge that errs: regresses | 60 cases | 200 | 1,000 |\n|---|---|---|---|")
    for name, options in JUDGED.items():
        print(f"| {name} |", *(f"{rate(judged_change, trials, cases=n, **options):.1%} |" for n in (60, 200, 1000)))
    print("\n| A preference: refused / takes prod | 60 cases | 200 | 1,000 |\n|---|---|---|---|")
    for name, options in PREFERRED.items():
        rates = (rate(preferred, trials, cases=n, **options) for n in (60, 200, 1000))
        print(f"| {name} |", *(f"{refused:.1%} / {promoted:.1%} |" for refused, promoted in rates), flush=True)
    print("\n| `auto`, at 200 cases | Calls | Fewer than 600 by | Refused | With 3 replicates |\n|---|---|---|---|---|")
    for name, options in AUTO.items():
        calls, refused, fixed = rate(auto_run, trials // 4, **options)
        print(f"| {name} | {calls:.0f} | {600 / calls:.1f}x | {refused:.1%} | {fixed:.1%} |", flush=True)
