"""However a run is interrupted, sharded or resumed, a seeded system gets the same decision."""

from contextlib import suppress
from itertools import count

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from eco_eval.errors import CannotMeasure
from eco_eval.gate.evaluation import Evaluation, evaluate
from eco_eval.gate.evidence import Champion
from eco_eval.gate.runs import RunOptions, open_run
from eco_eval.run.log import OpenPart
from eco_eval.store.local import LocalStore
from eco_eval_tests.toy import cases

SEEDED = """
import random, time

def decide(inputs, context):
    serving = context.serving
    dice = random.Random(f"{serving['seed']} {context.case} {context.replicate}")
    time.sleep(random.random() / 500)
    if dice.random() < serving["crashes"]:
        raise RuntimeError("it crashed")
    right = dice.random() < (0.5 if inputs["n"] % 5 == 0 else serving["skill"])
    return {"label": "yes" if right else "no", "usage": {"cost": 1}}
"""
CRASHES_ONCE = """
import os, pathlib

def decide(inputs, context):
    tried = pathlib.Path(os.environ["TOY_TRIED"], f"{context.case} {context.replicate}")
    if inputs["n"] % 20 < 3 and not tried.exists():
        tried.touch()
        raise RuntimeError("it crashed")
    return {"label": "yes", "usage": {"cost": 1}}
"""
SYSTEMS = st.fixed_dictionaries(
    {"seed": st.integers(1, 99), "skill": st.sampled_from([1, 0.97, 0.6]), "crashes": st.sampled_from([0, 0.015, 0.15])}
)
STOPS = st.lists(st.tuples(st.sampled_from(["budget", "interrupt"]), st.integers(1, 40)), min_size=1, max_size=3)


def interrupt_at(patch, step):
    """Ctrl-C, just before the `step`th time that anything is stored."""
    steps = count(1)

    def interruptible(method):
        def call(*arguments):
            if next(steps) == step:
                raise KeyboardInterrupt
            return method(*arguments)

        return call

    patch.setattr(LocalStore, "write", interruptible(LocalStore.write))
    patch.setattr(OpenPart, "add", interruptible(OpenPart.add))


def gist(decision):
    card, gate = decision.scorecard, decision.gate
    found = [finding.kind for finding in gate.findings]
    return gate.decision, found, card.cases, card.replicates, card.metrics, card.miss_rate, card.target_errors


@pytest.mark.slow
@settings(max_examples=12, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(
    system=SYSTEMS,
    shape=st.sampled_from([("auto", 1), ("auto", 1), (2, 1), (2, 3)]),
    slots=st.integers(1, 16),
    stops=STOPS,
)
@example(system={"seed": 1, "skill": 0.6, "crashes": 0}, shape=("auto", 1), slots=4, stops=[("budget", 21)])
@example(system={"seed": 2, "skill": 1, "crashes": 0.15}, shape=(2, 3), slots=2, stops=[("budget", 40)] * 2)
def test_a_seeded_system_always_gets_the_same_decision(toy, tmp_path_factory, system, shape, slots, stops):
    (replicates, shards), decisions = shape, []
    toy.write("app.py", SEEDED).set_cases(cases(80))
    for own_shards, own_slots, own_stops in [(1, 16, []), (shards, slots, stops)]:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ECO_EVAL_HOME", str(tmp_path_factory.mktemp("home")))
            toy.configure("evaluation", smoke_set="", replicates=3, shards=1, concurrency=16, max_cost=1e6)
            toy.configure("evaluation", smoke_set=None).serve(seed=0, skill=1, crashes=0)
            champion = Champion(toy.evaluate().scorecard.evaluation)
            toy.serve(**system).configure("evaluation", replicates=replicates, shards=own_shards, concurrency=own_slots)
            decisions.append(gist(run_through(toy, champion, own_stops)))
    assert decisions[0] == decisions[1]


def run_through(toy, champion, stops):
    for kind, when in stops:
        toy.configure("evaluation", max_cost=when if kind == "budget" else 1e6)
        with pytest.MonkeyPatch.context() as patch, suppress(CannotMeasure, KeyboardInterrupt):
            interrupt_at(patch, when if kind == "interrupt" else 0)
            if (plan := toy.plan).settings.shards == 1:
                return evaluate(plan, toy.archive, champion, RunOptions())
            Evaluation(plan, toy.archive, open_run(plan, toy.archive, RunOptions())).collect(champion, when % 3, 3)
        if toy.archive.evaluation_ids()[1:]:  # it was stopped with only its decision left to make
            return Evaluation(toy.plan, toy.archive, toy.archive.run(toy.archive.run_ids()[0])).decide(champion)
    return evaluate(toy.configure("evaluation", max_cost=1e6).plan, toy.archive, champion, RunOptions())


def test_resuming_gives_a_crash_no_second_chance(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_TRIED", str(tried := tmp_path / "tried"))
    tried.mkdir()
    toy.write("app.py", CRASHES_ONCE).configure("evaluation", smoke_set=None, max_cost=230, max_error_rate=0.2)
    with pytest.raises(CannotMeasure, match="max_cost"):
        toy.evaluate()
    assert toy.evaluate().scorecard.metrics["acc"].mean == 0.85
