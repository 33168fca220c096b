"""Plays a team's week on a system whose true quality is known, and checks every yes against that truth."""

import json
import os
import shutil
from itertools import count

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from eco_eval import api
from eco_eval.gate.evaluation import Evaluation
from eco_eval.gate.evidence import Champion
from eco_eval.gate.runs import RunOptions, open_run
from eco_eval_tests.toy import cases

APP = """
import ctypes, json, os
from pathlib import Path
import limits

def unseen(*parts):
    # It reads as a compiled library would, where no hook can see it.
    libc, number = ctypes.CDLL(None), ctypes.create_string_buffer(8)
    libc.read(file := libc.open(os.path.join(os.path.dirname(__file__), *parts).encode(), 0), number, 8)
    libc.close(file)
    return int(number.value)

def decide(inputs, context):
    lost = int(Path(__file__).with_name("prompt.txt").read_text()) + limits.LOST + int(os.environ.get("LOST_CASES", 0))
    lost += unseen("index", "part-%d" % 0) + unseen("current", "lost")
    is_down = "down" in json.loads(os.environ.get("TOY_REMOTE", "{}"))
    is_right = context.run_mode == "offline" or inputs["n"] < context.serving["upto"] - lost
    return {"label": "yes" if is_right and not is_down else "no"}
"""
CASES, THRESHOLD = 40, 0.6
CLEAR_LOSS = 5
"""The fewest lost cases that are significant."""


class Team(RuleBasedStateMachine):
    def __init__(self, toy, home):
        super().__init__()
        self.toy = toy
        os.environ |= {"ECO_EVAL_HOME": str(home), "LOST_CASES": "0", "TOY_REMOTE": "{}"}
        self.system = {"upto": 32, "prompt": 0, "module": 0, "variable": 0, "index": 0, "link": 0}
        self.cases, self.notes = CASES, count()
        self.measured, self.set_back = set(), set()
        """The states with a full run, and the systems that have had bad news since."""
        self.champions, self.withdrawn = [], []
        toy.write("app.py", APP).set_cases(cases(CASES)).configure("evaluation", thresholds={"acc": THRESHOLD})
        self.lay_out()

    def lay_out(self):
        self.toy.serve(upto=self.system["upto"]).write("prompt.txt", str(self.system["prompt"]))
        self.toy.write("limits.py", f"LOST = {self.system['module']}  # note {next(self.notes)}")
        for name, lost in (("index/part-0", self.system["index"]), ("kept-0/lost", 0), ("kept-7/lost", 7)):
            (self.toy.folder / name).parent.mkdir(exist_ok=True)
            self.toy.write(name, f"{lost}\0")
        (link := self.toy.folder / "current").unlink(missing_ok=True)
        link.symlink_to(f"kept-{self.system['link']}")
        os.environ["LOST_CASES"] = str(self.system["variable"])

    @property
    def identity(self):
        return tuple(self.system.values())

    @staticmethod
    def right(identity, among):
        return min(max(identity[0] - sum(identity[1:]), 0), among)

    @initialize(replicates=st.sampled_from([2, "auto"]))
    def start_with_a_champion(self, replicates):
        self.toy.configure("evaluation", replicates=replicates)
        self.run()
        self.promote()
        assert self.champions

    @rule(upto=st.sampled_from([20, 26, 32, 33, 40]), is_run=st.booleans())
    def edit_serving(self, upto, is_run):
        self.system["upto"] = upto
        self.lay_out()
        if is_run:
            self.run()

    @rule(where=st.sampled_from(["prompt", "module", "variable", "index", "link"]), is_run=st.booleans())
    def break_or_mend(self, where, is_run):
        self.system[where] = 7 - self.system[where]
        self.lay_out()
        if is_run:
            self.run()

    @rule()
    def make_harmless_edits(self):
        self.toy.write("test_app.py", f"NOTE = {next(self.notes)}").write("NOTES.md", str(next(self.notes)))
        self.lay_out()

    @rule()
    def try_a_case(self):
        api.try_cases(self.toy.folder, cases=["c000"])

    @rule(kept=st.sampled_from([30, CASES, 44]))
    def change_the_golden_set(self, kept):
        self.cases = kept
        self.toy.set_cases(cases(kept))
        self.run()

    @rule()
    def run(self):
        decision = self.toy.evaluate()
        assert decision.gate.allow_deploy == api.gate(self.toy.folder).gate.allow_deploy
        if decision.scorecard.stopped_early:
            assert not self.deserves_a_yes()
        else:
            self.measured.add((self.identity, self.cases))
            self.set_back.discard((self.identity, self.cases))

    @rule()
    def run_until_killed(self):
        plan, archive = self.toy.plan, self.toy.archive
        Evaluation(plan, archive, open_run(plan, archive, RunOptions(replicates=3))).collect(Champion())

    @rule(is_preview=st.booleans())
    def meet_an_outage(self, is_preview):
        os.environ["TOY_REMOTE"] = json.dumps({"down": True})
        self.toy.evaluate(max_cases=10) if is_preview else api.smoke(self.toy.folder)
        os.environ["TOY_REMOTE"] = "{}"
        self.set_back |= {state for state in self.measured if state[0] == self.identity}

    @rule()
    def promote(self):
        promotion = self.toy.promote()
        if promotion.stage == "prod" and (not self.champions or self.champions[-1][0] != self.identity):
            assert self.may_ship() and self.right(self.identity, self.cases) >= 0.78 * self.cases
            for champion, among in self.champions[-1:]:
                shared = min(among, self.cases)
                assert self.right(self.identity, shared) - self.right(champion, shared) >= CLEAR_LOSS
            self.champions.append((self.identity, self.cases))

    @rule()
    def release_a_better_one(self):
        self.system = {"upto": 40, "prompt": 0, "module": 0, "variable": 0, "index": 0, "link": 0}
        self.lay_out()
        self.run()
        self.promote()

    @precondition(lambda self: len(self.champions) > 1)
    @rule()
    def roll_back(self):
        api.rollback("toy", champion=api.history("toy").stages["prod"])
        self.withdrawn.append(self.champions.pop()[0])

    def deserves_a_yes(self):
        """By the truth alone, whatever has been measured."""
        for champion, among in self.champions[-1:]:
            shared = min(among, self.cases)
            if self.right(champion, shared) - self.right(self.identity, shared) >= CLEAR_LOSS:
                return False
            if champion != self.identity and shared < 0.95 * among:
                return False
        is_withdrawn = any(each[0] == self.system["upto"] for each in self.withdrawn)
        return self.right(self.identity, self.cases) >= THRESHOLD * self.cases and not is_withdrawn

    def may_ship(self):
        return (self.identity, self.cases) in self.measured - self.set_back and self.deserves_a_yes()

    @invariant()
    def the_gate_says_yes_exactly_when_it_is_earned(self):
        decision = api.gate(self.toy.folder)
        assert decision.gate.allow_deploy == self.may_ship(), decision.headline

    @invariant()
    def production_serves_the_champion(self):
        assert api.config("toy") == {"upto": self.champions[-1][0][0]}


@pytest.mark.slow
def test_no_history_ends_in_a_wrong_yes_or_a_false_refusal(toy, tmp_path, empty_mlflow_database, monkeypatch):
    for name in ("LOST_CASES", "TOY_REMOTE"):
        monkeypatch.setenv(name, "")
    homes = (tmp_path / f"home-{number}" for number in count())

    def team():
        (home := next(homes)).mkdir()
        shutil.copy(empty_mlflow_database, home)
        return Team(toy, home)

    weeks = int(os.environ.get("WEEKS", 6))
    limits = settings(max_examples=weeks, stateful_step_count=14, derandomize=True, deadline=None, database=None)
    run_state_machine_as_test(
        team, settings=settings(limits, suppress_health_check=list(HealthCheck), phases=["generate"])
    )
