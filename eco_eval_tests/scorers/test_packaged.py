"""A package is installed by uv into the application's environment, which has nothing of eco_eval."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import jsonschema
import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.plan.compile import compile_plan
from eco_eval.run.scoring import scores_key
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.web.evaluation_block import _reaching_key
from eco_eval.workers.interpreter import Interpreter

UV = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
CHECKS = """
import importlib.util
from typing import Literal

assert not importlib.util.find_spec("pydantic")

def brief(output, most: int, unit: Literal["words", "letters"] = "words", json: "Own | None" = None):
    return len(output["answer"].split() if unit == "words" else output["answer"]) <= most
"""


def install(environment, name="house_checks", version="1.0"):
    wheel, info = environment.parent / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": CHECKS,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name.replace('_', '-')}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[eco_eval.scorers]\nbrief = {name}:brief\ncontains = {name}:missing\n",
    }
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in (files | {f"{info}/RECORD": "".join(f"{path},,\n" for path in files)}).items():
            archive.writestr(path, text)
    subprocess.run([UV, "pip", "install", "-q", "--offline", "--no-cache", "--python", environment, wheel], check=True)


@pytest.fixture
def environment(tmp_path):
    subprocess.run([UV, "venv", "-q", "--offline", "--python", sys.executable, tmp_path / "env"], check=True)
    install(tmp_path / "env")
    return tmp_path / "env"


@pytest.fixture
def measured_by(lay_out, environment):
    def write(**metric):
        evaluation = {"golden_set": "cases.jsonl", "replicates": 1, "metrics": [{"scorer": "brief"} | metric]}
        target = {"recorded": "outputs.jsonl", "interpreter": str(environment)}
        files = {
            "cases.jsonl": [{"name": name, "inputs": {"n": name}, "expected": {"answer": "Yes"}} for name in "ab"],
            "outputs.jsonl": [{"name": "a", "answer": "Yes."}, {"name": "b", "answer": "Yes, we do."}],
        }
        return lay_out({"name": "shop", "target": target, "evaluation": evaluation}, files)

    return write


@pytest.mark.slow
def test_it_scores_by_name_and_a_new_version_calls_for_new_scores(measured_by, environment):
    def key():
        plan = compile_plan(load_ecosystem(folder), verify=False)
        return scores_key(plan, plan.scorers[0], None)

    folder = measured_by(most=2)
    jsonschema.validate(load_ecosystem(folder).source.data, api.schema())
    assert api.run(folder).scorecard.metrics["brief"].median == 0.5
    before = key()
    assert api.gate(folder).gate.exit_code != 3
    install(environment, version="1.1")
    assert key() != before and api.gate(folder).gate.exit_code == 3


@pytest.mark.parametrize(
    ("metric", "fault"),
    [
        ({}, "most: is required"),
        ({"most": "2"}, "most: should be a valid integer"),
        ({"most": 2, "unit": "lines"}, "unit: should be 'words' or 'letters'"),
        ({"most": 2, "units": "words"}, "Did you mean unit"),
        ({"scorer": "breif"}, "Did you mean brief"),
        ({"scorer": "zzz"}, "installed in .*env"),
    ],
)
def test_a_mistake_is_found_before_any_call(measured_by, metric, fault):
    with pytest.raises(BadInput, match=rf"ecosystem.yaml:\d+.*{fault}"):
        api.check(measured_by(**metric))


def test_two_packages_cannot_share_a_name(measured_by, environment):
    install(environment, "other_checks")
    with pytest.raises(BadInput, match="each add a scorer of this name"):
        api.check(measured_by(most=2))


def test_a_built_in_scorer_keeps_its_name_and_looks_for_no_package(measured_by, monkeypatch):
    monkeypatch.delattr(Interpreter, "installation")
    assert type(compile_plan(load_ecosystem(measured_by(scorer="contains"))).scorers[0]).__name__ == "Contains"


def test_the_rest_api_may_not_add_one(measured_by):
    ecosystem = load_ecosystem(measured_by(most=2))
    assert [_reaching_key(ecosystem, {"scorer": name}) for name in ("brief", "breif")] == ["scorer", None]
