"""A package is installed by uv into the application's environment, which has nothing of eco_eval."""

import shutil
import subprocess
import sys
import zipfile
from base64 import urlsafe_b64encode
from hashlib import sha256
from pathlib import Path

import jsonschema
import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.plan.compile import compile_plan
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.web.routes.settings import _reaching_key
from eco_eval.workers.interpreter import Interpreter
from eco_eval_tests.toy import evaluated

UV = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
CHECKS = """
import importlib.util

assert not importlib.util.find_spec("pydantic")

def brief(output, most):
    return len(output["answer"].split()) <= most
"""


def install(environment, name="house_checks", code=CHECKS, source=None):
    """With a `source` folder it is editable: the wheel only points there."""
    wheel, info = environment.parent / f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    files = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name.replace('_', '-')}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[eco_eval.scorers]\nbrief = {name}:brief\ncontains = {name}:missing\n",
    } | ({f"{name}.pth": f"{source}\n"} if source else {f"{name}.py": code})
    record = "".join(
        f"{path},sha256={urlsafe_b64encode(sha256(text.encode()).digest()).decode().rstrip('=')},{len(text)}\n"
        for path, text in files.items()
    )
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in (files | {f"{info}/RECORD": f"{record}{info}/RECORD,,\n"}).items():
            archive.writestr(path, text)
    options = ["-q", "--offline", "--no-cache", "--reinstall", "--python", environment]
    subprocess.run([UV, "pip", "install", *options, wheel], check=True)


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
@pytest.mark.parametrize("is_editable", [False, True])
def test_it_scores_by_name_and_a_change_to_its_code_calls_for_new_scores(measured_by, environment, is_editable):
    source = environment.parent / "source"
    source.mkdir()

    def release(code):
        (source / "house_checks.py").write_text(code)
        install(environment, code=code, source=source if is_editable else None)

    release(CHECKS)
    folder = measured_by(most=2)
    jsonschema.validate(load_ecosystem(folder).source.data, api.schema())
    assert evaluated(folder).scorecard.metrics["brief"].median == 0.5 and api.gate(folder).scorecard
    release(CHECKS.replace("<= most", "<= 2 * most"))
    assert api.gate(folder).scorecard is None
    assert evaluated(folder, rescore=True).scorecard.metrics["brief"].median == 1


@pytest.mark.parametrize(
    ("metric", "fault"),
    [
        ({"most": 2, "units": "words"}, "unexpected keyword argument 'units'"),
        ({"scorer": "breif"}, "Did you mean brief"),
        ({"scorer": "zzz"}, "installed in .*env"),
    ],
)
def test_a_mistake_is_found_before_any_call(measured_by, metric, fault):
    with pytest.raises(BadInput, match=rf"ecosystem.yaml:\d+.*{fault}"):
        api.check(measured_by(**metric))


def test_two_packages_cannot_share_a_name(measured_by, environment):
    install(environment, "other_checks")
    with pytest.raises(BadInput, match="several packages add a scorer of this name"):
        api.check(measured_by(most=2))


def test_a_built_in_scorer_keeps_its_name_and_looks_for_no_package(measured_by, monkeypatch):
    monkeypatch.delattr(Interpreter, "installation")
    assert type(compile_plan(load_ecosystem(measured_by(scorer="contains"))).scorers[0]).__name__ == "Contains"


def test_the_rest_api_may_not_add_one(measured_by):
    ecosystem = load_ecosystem(measured_by(most=2))
    assert [_reaching_key(ecosystem, {"scorer": name}) for name in ("brief", "breif")] == ["scorer", None]
