import json
import os
import shlex
from pathlib import Path

import pytest
from filelock import FileLock
from typer.testing import CliRunner

from eco_eval import api
from eco_eval.api import demo_story
from eco_eval.api.demo_story import chapters
from eco_eval.cli.main import app
from eco_eval.errors import BadInput
from eco_eval.store import open_store

pytestmark = pytest.mark.slow


@pytest.fixture
def short_story(monkeypatch):
    """One chapter that is quick, and leaves a refusal on the record."""
    monkeypatch.setattr(demo_story, "CHAPTERS", [chapters.unmeasured])


def test_a_second_demo_starts_afresh_and_loses_nothing(short_story, monkeypatch):
    monkeypatch.delenv("ECO_EVAL_HOME")
    first = api.demo()
    Path("eco-eval-demo/support/app.py").write_text("my edit")
    Path("eco-eval-demo/notes.txt").write_text("my notes")

    second = api.demo()

    assert (second.ecosystem, second.chapters) == ("support", first.chapters)
    assert Path(second.earlier, "support/app.py").read_text() == "my edit"
    assert Path(second.earlier, ".eco_eval/store/support").is_dir()
    assert Path("eco-eval-demo/notes.txt").read_text() == "my notes"


def test_in_a_users_home_it_takes_names_that_are_free(short_story, store):
    store.write("support/registry.json", b"the user's own")

    assert [api.demo().ecosystem, api.demo().ecosystem] == ["demo-support", "demo2-support"]
    assert store.keys("support") == ["support/registry.json"]
    assert store.read("support/registry.json") == b"the user's own"
    assert [move.action for move in api.history("demo2-support").moves] == ["refuse"]


def test_its_home_stays_put_once_a_user_keeps_an_ecosystem_beside_the_examples(short_story, monkeypatch):
    monkeypatch.delenv("ECO_EVAL_HOME")
    store = open_store(f"{api.demo().home}/store")
    api.init("eco-eval-demo/mine")
    store.write("mine/registry.json", b"the user's own")

    assert api.demo().ecosystem == "demo-support"
    assert store.read("mine/registry.json") == b"the user's own"


def test_it_does_not_play_under_a_running_dashboard(home):
    with FileLock(home / ".up-8000.lock"), pytest.raises(BadInput, match="`eco-eval up` is running"):
        api.demo()


def test_it_refuses_a_folder_that_it_did_not_make():
    Path("eco-eval-demo/support").mkdir(parents=True)

    with pytest.raises(BadInput, match="files that the demo did not make"):
        api.demo()
    assert [path.name for path in Path("eco-eval-demo").rglob("*")] == ["support"]


def test_it_keeps_out_of_a_teams_store_and_ends_on_the_command_that_opens_its_own(short_story, monkeypatch, tmp_path):
    monkeypatch.delenv("ECO_EVAL_HOME")
    monkeypatch.setenv("ECO_EVAL_STORE", str(tmp_path / "team"))

    printed = CliRunner().invoke(app, ["demo", "my demo"], catch_exceptions=False).stdout

    assert "✗ v1 is refused." in printed
    *settings, program, command, folder = shlex.split(printed.splitlines()[-1])
    assert settings == ["env", "-u", "ECO_EVAL_STORE", "ECO_EVAL_HOME=my demo/.eco_eval"]
    assert (Path(program).name, command, folder) == ("eco-eval", "up", "my demo")
    assert not (tmp_path / "team").exists() and os.environ["ECO_EVAL_STORE"] == str(tmp_path / "team")


def test_json_is_one_document(short_story):
    printed = CliRunner().invoke(app, ["demo", "--json"], catch_exceptions=False).stdout

    assert json.loads(printed)["chapters"][0]["result"]["stage"] is None
