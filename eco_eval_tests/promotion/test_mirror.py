"""MLflow's copy of the ledger: what happens when it is changed, lost or out of reach."""

import shutil
from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.errors import NotPromoted, RegistryError
from eco_eval.promotion.ledger import read_ledger
from eco_eval.store.project import Project
from eco_eval_tests.promotion.registry import aliases, files, mlflow, verdicts, version

pytestmark = pytest.mark.usefixtures("registry")


@pytest.fixture
def two_champions(toy):
    toy.release(upto=80)
    toy.release(upto=95)
    return toy


def kinds(move):
    return [check.kind for check in move.checks]


def test_a_rollback_is_data_with_a_reason_and_shows_on_both_versions(two_champions):
    assert verdicts() == {1: "replaced", 2: "prod"}
    move = api.rollback("toy", reason="Refunds doubled ![x](http://localhost/x.png)")
    assert (move.withdrawn, move.warnings, api.history("toy").moves[-1]) == ([2], [], move)
    assert verdicts() == {1: "prod", 2: "withdrawn"}
    for number, lead in ((1, "Restored to prod"), (2, "Withdrawn")):
        text = version(number).description
        assert text.startswith(lead) and "Refunds doubled" in text and "Promoted to prod" in text
        assert "![x](" not in text


def test_a_rollback_that_is_sent_twice_withdraws_one_champion(two_champions):
    two_champions.serve(upto=100).evaluate()
    two_champions.promote(override="wanted")
    assert api.rollback("toy").version == 2
    with pytest.raises(NotPromoted, match="already been rolled back to version 2"):
        api.rollback("toy")
    assert api.rollback("toy", champion=2).version == 1


def test_without_mlflow_only_a_rollback_works_and_mlflow_follows_later(two_champions, monkeypatch, closed_port):
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed_port}")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        for ask in (two_champions.promote, lambda: api.gate(two_champions.folder), lambda: api.repair("toy")):
            with pytest.raises(RegistryError):
                ask()
        assert api.rollback("toy").warnings[0].kind == "not_in_mlflow"
    assert (api.config("toy"), aliases()["prod"]) == ({"upto": 80}, 2)
    history = api.history("toy")
    assert (history.warnings, history.moves[-1].action, aliases()["prod"]) == ([], "rollback", 1)
    assert verdicts() == {1: "prod", 2: "withdrawn"}


def test_an_alias_moved_by_hand_stops_the_gate_until_it_is_repaired(two_champions):
    assert api.gate(two_champions.folder).gate.allow_deploy
    with mlflow() as client:
        client.set_registered_model_alias("toy", "prod", "1")
    assert "moved by hand" in api.history("toy").warnings[0] and api.config("toy") == {"upto": 95}
    for ask in (two_champions.promote, lambda: api.gate(two_champions.folder)):
        with pytest.raises(RegistryError, match="eco-eval repair toy"):
            ask()
    move = api.rollback("toy", to=2)
    assert (move.action, kinds(move), aliases()["prod"], api.history("toy").warnings) == ("repair", ["alias"], 2, [])
    assert kinds(api.repair("toy")) == [] and len(api.history("toy").moves) == 3


def test_deleted_versions_stop_nothing_and_are_rebuilt_with_their_evidence(two_champions):
    toy, before = two_champions, files(2)
    with mlflow() as client:
        client.delete_model_version("toy", "2")
        client.delete_model_version("toy", "1")
    assert "Version 2 of toy has been deleted" in api.history("toy").warnings[0]
    assert api.gate(toy.folder).gate.allow_deploy and not toy.serve(upto=70).evaluate().gate.allow_deploy

    assert api.rollback("toy").warnings == []
    assert (api.config("toy"), aliases()["prod"], verdicts()) == ({"upto": 80}, 3, {3: "prod"})
    assert version(3).tags["copy_of"] == "1" and api.LiveConfig("toy").release == "1"

    assert toy.serve(upto=95).promote(override="the outage was elsewhere").version == 2
    assert (aliases()["prod"], verdicts()) == (4, {3: "replaced", 4: "prod"})
    assert files(4)["cases.json"] == before["cases.json"]
    assert toy.release(upto=100, note="new").version == 5 and api.history("toy").warnings == []


def test_an_empty_registry_is_rebuilt_under_the_same_numbers(two_champions, home, empty_mlflow_database):
    toy = two_champions
    api.rollback("toy", reason="too slow")
    toy.release(upto=81)

    def shown():
        texts = [files(number) for number in (1, 2, 3)]
        tags = [version(number).tags for number in (1, 2, 3)]
        return aliases(), tags, [(each["cases.json"], each["assessment.json"]) for each in texts]

    before = shown()
    shutil.copy(empty_mlflow_database, home / "mlflow.db")
    shutil.rmtree(home / "mlflow-artifacts")
    assert api.gate(toy.folder).gate.allow_deploy
    with pytest.raises(RegistryError, match="has no model toy"):  # it may be the wrong MLflow
        toy.promote()
    assert kinds(api.repair("toy")) == ["rebuilt"] * 3
    assert shown() == before and "too slow" in version(2).description


def test_the_aliases_are_repaired_before_there_is_a_champion(toy):
    with pytest.raises(NotPromoted):
        api.repair("toy")
    toy.release(upto=70)
    with mlflow() as client:
        client.set_registered_model_alias("toy", "prod", "1")
    with pytest.raises(RegistryError):
        api.gate(toy.folder)
    assert kinds(api.repair("toy")) == ["alias"] and aliases() == {"dev": 1, "staging": 1}


def test_a_store_that_lacks_the_champion_never_says_yes_or_moves_an_alias(toy, home, monkeypatch, tmp_path):
    toy.release(upto=80)
    stale = shutil.copytree(home / "store", tmp_path / "stale")
    toy.release(upto=95)
    for store in (tmp_path / "empty", stale):
        monkeypatch.setenv("ECO_EVAL_STORE", str(store))
        for ask in (toy.promote, lambda: api.gate(toy.folder)):
            with pytest.raises(RegistryError, match="ECO_EVAL_STORE"):
                ask()
    with pytest.raises(RegistryError, match="ECO_EVAL_STORE"):
        api.repair("toy")
    assert aliases()["prod"] == 2


def test_a_former_champion_that_falls_short_keeps_why_it_won(two_champions):
    won_with = version(1).tags["evaluation"]
    assert two_champions.configure("evaluation", gate="warn").release(upto=80).stage == "staging"
    assert version(1).description.startswith("Reached staging") and "Promoted to prod" in version(1).description
    assert api.rollback("toy").evaluation == won_with == version(1).tags["evaluation"]


@pytest.mark.parametrize(("format", "name"), [(1, "shop"), (2, "desk")])
def test_an_earlier_formats_ledger_is_data_and_rebuilds_mlflow(home, format, name):
    shutil.copytree(Path(__file__).parents[1] / "store" / f"format_{format}", home / "store")
    ledger = read_ledger(Project.here().store, name)
    assert ledger.moves[-1].withdrawn == [2] and ledger.restored_for(2).version == 1
    assert ledger.champion.is_identifiable == (format > 1)
    assert kinds(api.repair(name)) == ["rebuilt"] * 2 and api.history(name).warnings == []
    with mlflow() as client:
        text = client.get_model_version(name, "2").description
    assert text.startswith("Withdrawn in a rollback to version 1") and "**Scores**" in text
