"""A store of format 4 must open, whole, in every later release. Never regenerate the fixture: add a migration."""

import shutil
from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.gate.decision import decision_of
from eco_eval.plan.labels import LabelStore
from eco_eval.promotion.ledger import read_ledger
from eco_eval.promotion.review import kept_review
from eco_eval.results.archive import Archive
from eco_eval.results.results import Results


@pytest.fixture
def archive(home, store):
    shutil.copytree(Path(__file__).with_name("format_4"), home / "store", dirs_exist_ok=True)
    return Archive(store, "shop")


def test_each_run_opens_with_its_results_and_its_own_decision(archive):
    found = []
    for run in reversed(archive.evaluation_ids()):
        results = Results(archive, archive.scorecard(run))
        right = sum(attempt.scores["acc"].value for result in results for attempt in result.attempts)
        found.append((right, [(each.kind, each.metric) for each in decision_of(archive, run).gate.findings]))
    assert found == [(24, []), (30, []), (21, [("regression", "acc")])]


def test_the_ledger_opens_with_its_reviews_and_rebuilds_mlflow(archive, store, registry):
    ledger = read_ledger(store, "shop")
    assert [move.action for move in ledger.moves] == ["promote", "promote", "refuse", "rollback"]
    assert (ledger.moves[-1].withdrawn, ledger.moves[-1].reason) == ([2], "Customers complained")
    review = kept_review(archive, ledger, 1)
    assert [each.name for each in review.system] == ["index.txt"] and "+30" in review.diff and len(review.cases) == 30
    api.repair("shop")
    assert api.history("shop").stages["prod"] == 1


def test_labels_keep_their_names(archive, store):
    assert [(each.by, each.said) for each in LabelStore(store, "shop").labels()] == [("Ada", True), ("Bo", False)]
