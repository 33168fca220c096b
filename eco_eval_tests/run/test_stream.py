"""The engine and `auto` on a source of the tests' own, which decides when each call ends."""

import random
import threading
import time
from statistics import mean
from types import SimpleNamespace

import pytest

from eco_eval.errors import CannotMeasure
from eco_eval.experiments.variants import variant_log
from eco_eval.gate.auto import AutoStop, LiveRun
from eco_eval.results.table import load_table
from eco_eval.run.engine import Engine
from eco_eval.run.scoring import stored_scores
from eco_eval.run.sources import Source
from eco_eval.store.memory import MemoryStore
from eco_eval_tests.toy import cases

RIGHT, WRONG = {"label": "yes"}, {"label": "no"}


def under_auto(plan, call):
    """The policy when it has ended, its shape, and the table that its verdict rests on."""
    log, stored = variant_log(plan, MemoryStore(), "toy", {}, 3), stored_scores(plan, None)

    def whole(replicates):
        stream.finish()
        return load_table([log.batch(replicates=replicates)], stored)

    with plan.session() as session, Engine.of(plan, session, Source(call, "online"), plan.scorers).stream() as stream:
        shape = (policy := AutoStop(plan, LiveRun(stream, log, ["acc"], whole), list)).measure()
    return policy, shape, load_table([log.sample(*shape)], stored)


@pytest.fixture
def plan(toy):
    return toy.set_cases(cases(200)).configure("evaluation", replicates="auto", thresholds={"acc": 0.65}).plan


def test_an_output_is_scored_while_other_calls_are_under_way(plan):
    scored = threading.Event()
    log = variant_log(plan, MemoryStore(), "toy", {})

    def call(case, context):
        return RIGHT if case.inputs["n"] or scored.wait(30) else WRONG

    with plan.session() as session, Engine.of(plan, session, Source(call, "online"), plan.scorers).stream() as stream:
        stream.watchers.append(lambda *_: scored.set())
        stream.start(log.batch())
        stream.finish()
    assert load_table([log.batch()], stored_scores(plan, None)).columns["acc"].mean().value == 1


def test_a_target_that_refuses_to_start_its_calls_ends_the_stream(plan):
    def refuse(calls):
        raise CannotMeasure("It was cancelled.")

    source = Source(print, "online", takes_many=SimpleNamespace(room=4, submit=refuse))
    with plan.session() as session, pytest.raises(CannotMeasure, match="cancelled"):
        Engine(session, source).run([variant_log(plan, MemoryStore(), "toy", {}).batch()])


def test_a_slow_call_holds_up_no_look_that_it_could_not_change(plan):
    slowest, *_, last = variant_log(plan, MemoryStore(), "toy", {}).shuffled
    reached_the_end = threading.Event()

    def call(case, context):
        if case is last:
            reached_the_end.set()
        return RIGHT if case is not slowest or reached_the_end.wait(30) else WRONG

    _, shape, table = under_auto(plan, call)
    assert (shape, table.columns["acc"].mean().value) == ((200, 1), 1)


@pytest.mark.parametrize("slow", [WRONG, RIGHT])
@pytest.mark.parametrize("share", [0.3, 0.45, 0.65, 0.8])
def test_whichever_answers_are_slow_the_run_ends_as_if_none_were(plan, slow, share):
    """A look at whatever had finished would see too few of the slow ones."""

    def run(seed, delay):
        calls = []

        def call(case, context):
            calls.append(case.name)
            output = RIGHT if random.Random(f"{seed} {case.name}").random() < share else WRONG
            time.sleep(delay * (output is slow))
            return output

        policy, shape, table = under_auto(plan, call)
        assert len(calls) - shape[0] * shape[1] <= plan.settings.concurrency
        return policy.clear_no, shape, mean(table.columns["acc"].values.flat)

    found = [run(seed, 0.01) for seed in range(3)]
    assert found == [run(seed, 0) for seed in range(3)]
    assert [bool(clear_no) for clear_no, _, _ in found] == [share < 0.5] * 3


def test_failures_at_a_cold_start_do_not_end_a_run_that_has_room_for_them(toy):
    plan, failures = toy.set_cases(cases(1000)).configure("evaluation", replicates="auto").plan, iter(range(10))

    def call(case, context):
        if next(failures, None) is not None:
            raise ConnectionError
        return RIGHT

    policy, shape, table = under_auto(plan, call)
    assert (policy.clear_no, shape, table.failed.sum()) == (None, (1000, 1), 10)


def test_more_failures_than_the_whole_run_may_have_end_it(plan):
    policy, shape, _ = under_auto(plan, lambda case, context: 1 / 0)
    assert "calls had failed" in policy.clear_no and shape[0] < 50
