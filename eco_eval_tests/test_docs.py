"""The manual's examples run, its configs are valid, and its links and names exist."""

import ast
import re
import shlex
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml

from eco_eval import api
from eco_eval.golden.case import Case
from eco_eval.plan.compile import compile_scorer, compile_target
from eco_eval.scorers.base import Sample
from eco_eval.spec.config import EcosystemConfig
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval_tests.toy import eco_eval

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@each_page
def test_configs_are_valid(page, tmp_path):
    for block in blocks(page, "yaml"):
        keys = yaml.safe_load(block)
        if isinstance(keys, dict) and "name" in keys and keys.keys() <= EcosystemConfig.model_fields.keys():
            for name in re.findall(r"\{file: (.*?)\}", block):
                (tmp_path / name).write_text("text")
            ecosystem = load_ecosystem(tmp_path, block)
            assert not ecosystem.config.target or compile_target(ecosystem)
            for entry in keys.get("evaluation", {}).get("metrics", []):
                assert compile_scorer(ecosystem, entry, [])


@each_page
def test_python_examples_import_what_exists(page):
    for node in (node for block in blocks(page, "python") for node in ast.walk(ast.parse(block))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("eco_eval"):
            assert all(resolve_name(f"{node.module}.{name.name}") for name in node.names)


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_every_config_key_and_function_is_in_the_manual():
    words = set(re.findall(r"\w+", "".join(page.read_text() for page in PAGES)))
    schema = api.schema()
    keys = {key for model in (schema, *schema["$defs"].values()) for key in model.get("properties", ())}
    assert (keys | set(api.__all__)) - words == set()


def test_the_first_scorecard():
    page, folder = "docs/evaluating.md", Path("triage")
    folder.mkdir()
    for name, language in {"app.py": "python", "cases.jsonl": "json", "ecosystem.yaml": "yaml"}.items():
        (folder / name).write_text(blocks(page, language)[0])
    for line in blocks(page, "sh")[0].splitlines():
        assert eco_eval(*shlex.split(line, comments=True)[1:]).returncode == 0
    (folder / "ecosystem.yaml").write_text(blocks(page, "yaml")[0].replace(", hacked", ""))
    assert not api.gate(folder).gate.allow_deploy
    assert api.run(folder).scorecard.metrics["accuracy"].verdict == "fail"


def test_the_python_api_and_an_application_that_follows_it(registry, capsys):
    exec(blocks("docs/commands.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("May ship")
    exec(blocks("docs/promotion.md", "python")[0], names := {})
    assert names["max_risk"]() == api.config("credit")["max_risk"] == 4


def test_a_new_scorer():
    exec(blocks("docs/architecture.md", "python")[0], names := {})
    scorer = names["Brevity"](id="brief", most_words=2)
    assert [scorer.score(Sample(Case("c", {}), {"answer": text})).value for text in ("a b", "a b c")] == [1, 0]
