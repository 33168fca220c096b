"""Each run keeps its own decision, which is data. These are the few tests of the gate's words."""

import shutil
from pathlib import Path

import msgspec
import pytest

from eco_eval.errors import BadInput, CannotMeasure, ErrorRecord
from eco_eval.gate.decision import decision_of
from eco_eval.gate.evaluation import evaluate
from eco_eval.gate.evidence import Champion
from eco_eval.gate.runs import RunOptions
from eco_eval.messages import Message
from eco_eval.results.archive import Archive
from eco_eval_tests.toy import refusals


def against(toy, champion):
    return evaluate(toy.plan, toy.archive, Champion(champion.scorecard.evaluation), RunOptions())


def test_the_words_of_a_yes_and_of_each_common_no(toy):
    first = toy.evaluate()
    assert first.headline == (
        "May ship: acc 0.900 meets its threshold of 0.65, and there is no champion or baseline to compare with."
    )
    assert against(toy.serve(upto=91), first).headline == (
        "May ship: acc 0.910 meets its threshold of 0.65, "
        f"and nothing regressed against the champion {first.scorecard.candidate}."
    )
    assert against(toy.serve(upto=80), first).headline == (
        "Blocked: acc regressed against the champion, by 0.100 (p = 0.002). "
        "Fix it, or promote it anyway with `eco-eval promote --override REASON`."
    )
    assert toy.serve(upto=50).evaluate().headline == (
        "Blocked: acc is 0.500, below its threshold of 0.65 (a default; set your own in evaluation.thresholds)."
    )
    assert toy.serve(upto=100).evaluate(max_cases=10).headline == (
        "Blocked: 10 cases × 3 is only a preview of the configured 100 × 3. Use `eco-eval run`."
    )


def test_each_reader_gets_the_next_step_in_its_own_words(toy):
    decision = toy.evaluate(max_cases=10)
    assert decision.reason({"run": "Press Run"}).endswith("100 × 3. Press Run.")
    assert decision.reason({}).endswith("100 × 3.")


def test_an_error_keeps_its_class_kind_and_step_through_the_store():
    error = CannotMeasure(Message("budget", "Stopped.", "repeat"))
    again = msgspec.json.decode(msgspec.json.encode(error.record()), type=ErrorRecord).error()
    assert (type(again), again.messages, again.exit_code) == (CannotMeasure, error.messages, 3)
    assert type(BadInput("No.").record().error()) is BadInput


def test_a_run_keeps_its_decision_whatever_comes_after_it(toy):
    good = toy.evaluate()
    bad = against(toy.serve(upto=70), good)
    toy.serve(upto=100).configure("evaluation", thresholds={"acc": 0.95}).evaluate()
    kept = [decision_of(toy.archive, each.scorecard.evaluation) for each in (good, bad)]
    assert [refusals(each) for each in kept] == [[], ["did_not_regress: acc"]] and kept[0].gate.allow_deploy
    assert [each.headline for each in kept] == [good.headline, bad.headline]


def test_a_run_that_kept_no_decision_never_reads_as_a_yes(toy):
    toy.serve(upto=90, usage={"cost": 1}).configure("evaluation", max_cost=200, concurrency=1)
    with pytest.raises(CannotMeasure):
        toy.evaluate()
    [run] = toy.archive.run_ids()
    assert decision_of(toy.archive, run).verdict == "Not measured"
    assert toy.evaluate().gate.allow_deploy and decision_of(toy.archive, run).gate.allow_deploy
    toy.archive.store.delete(toy.archive.key(run, "decision.json"))
    assert decision_of(toy.archive, run).verdict == "Not decided"


@pytest.mark.parametrize(("format", "name"), [(1, "shop"), (2, "desk"), (3, "desk")])
def test_a_run_of_an_earlier_release_shows_its_own_decision_or_none(home, store, format, name):
    shutil.copytree(Path(__file__).parents[1] / "store" / f"format_{format}", home / "store", dirs_exist_ok=True)
    archive = Archive(store, name)
    assert archive.evaluation_ids()
    for run in archive.evaluation_ids():
        decision, was_kept = decision_of(archive, run), store.exists(archive.key(run, "decision.json"))
        assert decision.scorecard.evaluation == run and (decision.verdict != "Not decided") == was_kept
        assert "eco-eval" not in decision.reason({}) and "other" not in [note.kind for note in decision.scorecard.notes]
