"""What a release stored must open, whole, in every later one. Never regenerate a fixture: add a migration."""

import shutil
from datetime import date
from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.errors import StoreError
from eco_eval.experiments.records import latest_report, list_proposals
from eco_eval.monitoring import proposals
from eco_eval.monitoring.drift.sides import Reference
from eco_eval.monitoring.history import History
from eco_eval.promotion.ledger import read_ledger
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.results.results import Results
from eco_eval.spec.monitoring import MonitoringConfig

DAY = date(2026, 11, 2)


@pytest.fixture(autouse=True)
def format_1(home):
    shutil.copytree(Path(__file__).with_name("format_1"), home / "store")


def test_evaluations_open_with_every_output_and_score(store):
    archive = Archive(store, "shop")
    second, first = map(archive.scorecard, archive.evaluation_ids())
    for scorecard, right in ((first, 24), (second, 30)):
        attempts = [attempt for result in Results(archive, scorecard) for attempt in result.attempts]
        assert scorecard.metrics["acc"].median == right / 30 and scorecard.smoke.passed
        assert [attempt.scores["acc"].value for attempt in attempts] == [1] * 2 * right + [0] * 2 * (30 - right)
        assert sum(attempt.output == {"lane": "care"} for attempt in attempts) == 2 * right
    assert archive.note(second.evaluation, f"comparisons/{first.evaluation}", Comparison).metrics["acc"].improved


def test_the_ledger_opens(store):
    moves = [(move.action, move.version) for move in read_ledger(store, "shop").moves]
    assert moves == [("promote", 1), ("promote", 2), ("rollback", 1)]
    assert api.config("shop") == {"knows": 24, "prompt": "Route {question}"}


def test_monitoring_opens(store):
    history = History(store, "shop")
    assert history.drift_report(DAY).status == "drift" and history.online_day(DAY).day == DAY
    assert [proposal.question for proposal in proposals.list_proposals(store, "shop")] == ["Where is parcel 3?"]
    settings = MonitoringConfig(traffic="gone", reference={"from": "2026-11-01", "to": "2026-11-01"})
    pinned = Reference(store, "shop", settings).load(None, DAY)
    assert (len(pinned.frame), len(pinned.sample)) == (32, 32)


def test_routing_and_prompt_searches_open(store):
    assert latest_report(store, "shop").recommended == "large"
    assert [proposal.recommended for proposal in list_proposals(store, "shop")] == [False]


@pytest.mark.parametrize("kind", ["registry.json", "scorecards", "outputs"])
def test_a_newer_format_is_refused(store, kind):
    for key in [key for key in store.keys("shop") if f"/{kind}" in key]:
        store.write(key, store.read(key).replace(b'{"format":1', b'{"format":99', 1))
    archive = Archive(store, "shop")
    with pytest.raises(StoreError, match="Upgrade eco_eval"):
        list(Results(archive, archive.scorecard(read_ledger(store, "shop").champion.evaluation)))
