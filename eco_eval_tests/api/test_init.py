import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

from eco_eval import api
from eco_eval.api.scaffold import example_names
from eco_eval.cli.main import app
from eco_eval.errors import BadInput
from eco_eval.files.yaml_file import with_value
from eco_eval.spec.ecosystem import load_ecosystem


@pytest.mark.parametrize("example", example_names())
def test_every_example_is_valid_to_eco_eval_and_to_an_editor(example):
    started = api.init("mine", example=example)

    assert sorted(str(path.relative_to("mine")) for path in Path("mine").rglob("*") if path.is_file()) == started.files
    checked = api.check("mine")
    assert (checked.ecosystem, checked.cases >= 30, checked.smoke_cases > 0) == ("mine", True, True)
    config = Path("mine/ecosystem.yaml").read_text()
    assert not [file for file in started.files if "schema" in file] and "$schema" not in config
    validator = jsonschema.Draft202012Validator(api.schema())
    validator.validate(json.loads(json.dumps(yaml.safe_load(config), default=str)))
    assert not validator.is_valid({"name": "mine", "evaluaton": {}})


@pytest.mark.parametrize(
    ("folder", "name"),
    [("a/b/my-bot", "my-bot"), ("Crédit bot #2", "Credit-bot-2"), ("客服", "starter"), ("1.10", "1.10"), ("no", "no")],
)
def test_it_is_named_after_its_folder(folder, name):
    assert api.init(folder).ecosystem == api.check(folder).ecosystem == name


def test_it_offers_a_judge_for_a_key_that_is_set_and_does_not_use_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-never-written")
    config = Path(api.init("mine", example="support").folder, "ecosystem.yaml")
    assert "sk-never" not in config.read_text() and load_ecosystem("mine").judge.model == "local"
    config.write_text(config.read_text().replace("# judge:", "judge:"))
    assert load_ecosystem("mine").judge.model == "gpt-4.1"


def test_it_joins_a_project_in_the_current_folder(monkeypatch, tmp_path):
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir("shop")
    Path("README.md").write_text("mine")

    assert api.init(".").ecosystem == "shop"
    assert Path("README.md").read_text() == "mine"


def test_it_writes_nothing_where_it_would_overwrite():
    Path("mine").mkdir()
    Path("mine/smoke.jsonl").write_text("precious")

    with pytest.raises(BadInput, match=r"already has smoke\.jsonl"):
        api.init("mine")
    assert [(path.name, path.read_text()) for path in Path("mine").iterdir()] == [("smoke.jsonl", "precious")]


def test_a_file_in_the_folders_place_is_explained():
    Path("mine").write_text("precious")

    with pytest.raises(BadInput, match="Cannot write mine"):
        api.init("mine")


@pytest.mark.parametrize("example", ["suport", "../examples/credit", ""])
def test_an_unknown_example_lists_the_real_ones(example):
    with pytest.raises(BadInput, match=r"Choose from: agent, credit, .*starter, support"):
        api.init("mine", example=example)
    assert not Path("mine").exists()


def test_the_command_says_what_to_do_next_and_offers_every_example():
    assert "eco-eval run 'my bot'" in CliRunner().invoke(app, ["init", "my bot"]).stdout
    assert json.loads(CliRunner().invoke(app, ["init", "other", "--json"]).stdout)["ecosystem"] == "other"
    offered = CliRunner().invoke(app, ["init", "--help"]).stdout
    assert all(example in offered for example in example_names())


def test_editing_a_value_keeps_comments_in_any_script():
    config = "# año 退货\nserving: {a: 1, b: 2}  # why\n"

    assert with_value(config, ["serving", "b"], 0.25) == "# año 退货\nserving: {a: 1, b: 0.25}  # why\n"
