"""A store of format 3 must open, whole, in every later release. Never regenerate the fixture: add a migration."""

import shutil
from pathlib import Path

import pytest

from eco_eval.dependencies.record import Dependencies, Dependency
from eco_eval.gate.baseline import known_peaks, open_peak
from eco_eval.gate.decision import Decision
from eco_eval.promotion.ledger import read_ledger
from eco_eval.results.archive import Archive
from eco_eval.results.results import Results


@pytest.fixture
def archive(home, store):
    shutil.copytree(Path(__file__).with_name("format_3"), home / "store", dirs_exist_ok=True)
    return Archive(store, "desk")


def test_evaluations_open_with_their_classes_fields_and_costs(archive, store):
    second, first = map(archive.scorecard, archive.evaluation_ids())
    for scorecard, right in ((first, 28), (second, 26)):
        attempts = [attempt for result in Results(archive, scorecard) for attempt in result.attempts]
        assert sum(attempt.scores["acc"].value for attempt in attempts) == right and attempts[0].cost > 0
        assert scorecard.metrics["acc"].classes["billing"].recall == pytest.approx(right / 30)
        assert scorecard.metrics["parcel"].fields["number"].recall == 1
    assert [move.evaluation for move in read_ledger(store, "desk").moves] == [first.evaluation]


def test_the_project_that_a_run_rests_on_opens(archive, store):
    used = Dependencies(store.replay(archive.key(archive.evaluation_ids()[0], "dependencies"), Dependency))
    assert used.has_project and used.find("file", "corpus.txt").idle and "TONE" in used.find("settings", ".env").state


def test_a_commits_baseline_opens_as_the_peak_of_a_tolerated_fall(archive):
    scorecard = archive.scorecard(archive.evaluation_ids()[0])
    decision = archive.note(scorecard.evaluation, "decision", Decision)
    assert decision.gate.allow_deploy and [each.role for each in decision.baselines] == ["the champion", "the baseline"]
    peak = open_peak(archive, known_peaks(archive, scorecard.evaluated.system)["acc"])
    assert len(list(Results(peak.archive, peak.scorecard))) == 30
