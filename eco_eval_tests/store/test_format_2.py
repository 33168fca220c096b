"""A store of format 2 must open, whole, in every later release. Never regenerate the fixture: add a migration."""

import shutil
from datetime import date
from pathlib import Path

import pytest

from eco_eval.dependencies.record import Dependency
from eco_eval.experiments.records import latest_sweep
from eco_eval.monitoring import proposals
from eco_eval.monitoring.history import History
from eco_eval.plan.labels import LabelStore
from eco_eval.promotion.ledger import read_ledger
from eco_eval.promotion.policy import attempt_number
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.results.results import Results
from eco_eval.run.records import Setback

DAY = date(2026, 11, 2)


@pytest.fixture
def archive(home, store):
    shutil.copytree(Path(__file__).with_name("format_2"), home / "store", dirs_exist_ok=True)
    return Archive(store, "desk")


def test_evaluations_open_with_every_output_and_score(archive):
    topped_up, stopped_early, first = map(archive.scorecard, archive.evaluation_ids())
    for scorecard, right, replicates in ((first, 24, 2), (stopped_early, 30, 1), (topped_up, 30, 3)):
        attempts = [attempt for result in Results(archive, scorecard) for attempt in result.attempts]
        assert (scorecard.metrics["acc"].median, scorecard.replicates) == (right / 30, replicates)
        assert len(attempts) == 30 * replicates
        assert sum(attempt.scores["acc"].value for attempt in attempts) == right * replicates
    assert archive.note(topped_up.evaluation, f"comparisons/{first.evaluation}", Comparison).metrics["acc"].improved


def test_a_conversation_keeps_its_turns(archive):
    *_, talk = Results(archive, archive.scorecard(archive.evaluation_ids()[0]))
    asked = [message["content"] for message in talk.attempts[0].output["messages"] if message["role"] == "user"]
    assert asked == ["Where is parcel 0?", "And parcel 1?"]


def test_what_a_run_used_and_a_failed_smoke_gate_open(archive, store):
    used = store.replay(f"desk/results/{archive.evaluation_ids()[0]}/dependencies", Dependency)
    assert {"app.py", "policy.txt"} <= {dependency.name for dependency in used}
    assert [store.load(key, Setback).kind for key in store.keys("desk/setbacks")] == ["smoke"]


def test_the_ledger_and_the_attempts_of_a_sweep_open(archive, store):
    moves = read_ledger(store, "desk").moves
    assert [(move.action, move.version) for move in moves] == [("promote", 1), ("promote", 2), ("rollback", 1)]
    assert moves[1].attempt == 2 and attempt_number(archive, moves[0].evaluation, moves[1].evaluation) >= 2
    assert latest_sweep(store, "desk").recommended == {"knows": 30}


def test_labels_and_monitoring_open(archive, store):
    history = History(store, "desk")
    assert history.drift_report(DAY).status == "drift" and history.online_day(DAY).day == DAY
    assert [proposal.question for proposal in proposals.list_proposals(store, "desk")] == ["Where is parcel 103?"]
    assert [label.by for label in LabelStore(store, "desk").labels()] == [""]
