import json
import subprocess
import sys
from importlib.metadata import version

import pytest

from eco_eval_tests.toy import eco_eval

pytestmark = pytest.mark.slow


def test_the_main_job_keeps_the_contract(toy, registry):
    toy.configure("evaluation", thresholds={"acc": 0.85})
    assert eco_eval("gate", toy.folder).returncode == 1
    ran = eco_eval("run", toy.folder, "--json")
    scorecard, gate = (json.loads(ran.stdout)[key] for key in ("scorecard", "gate"))
    assert (ran.returncode, ran.stderr) == (0, "")
    assert {"ecosystem", "candidate", "cases", "replicates", "miss_rate"} <= scorecard.keys()
    expected = {"median": 0.9, "band": 0, "threshold": 0.85, "verdict": "pass", "scored": 300, "errors": 0}
    assert expected.items() <= scorecard["metrics"]["acc"].items()
    assert scorecard["metrics"]["acc"]["slices"]["language"]["en"]["median"] == 0.9
    assert {"mode": "block", "decision": "pass", "allow_deploy": True, "reasons": []}.items() <= gate.items()
    promoted = eco_eval("promote", toy.folder, "--json")
    assert (promoted.returncode, promoted.stderr) == (0, "")
    assert {"stage": "prod", "version": 1, "quality": 0.9}.items() <= json.loads(promoted.stdout).items()
    assert json.loads(eco_eval("config", toy.folder).stdout) == {"upto": 90}
    worse = eco_eval("run", toy.serve(upto=80).folder)
    assert worse.returncode == 1 and "regressed" in worse.stdout and "Newly broken: c080" in worse.stdout


def test_bad_input_exits_2_with_no_traceback(toy):
    done = eco_eval("check", toy.configure("evaluation", replicate=1).folder, "--json")
    assert (done.returncode, json.loads(done.stdout)["exit_code"]) == (2, 2)
    assert "Did you mean replicates?" in done.stderr and "Traceback" not in done.stderr
    assert eco_eval("run", "--no-such-option").returncode == 2


def test_a_first_run_says_where_its_history_is_and_why_it_missed(toy, tmp_path, monkeypatch):
    monkeypatch.delenv("ECO_EVAL_HOME")
    toy.configure("evaluation", smoke_set=None)
    done = eco_eval("run", toy.write("app.py", "def decide(inputs): return {'reply': 'yes'}").folder)
    assert 'c000 misses acc: the output has no label; its fields are ["reply"]' in done.stdout
    assert f"Started a new history in {tmp_path / '.eco_eval'}." in done.stderr
    assert (tmp_path / ".eco_eval/.gitignore").read_text() == "*\n"
    assert eco_eval("gate", toy.folder).stderr == ""


def test_the_version_is_printed():
    assert eco_eval("--version").stdout == f"eco-eval {version('eco-eval')}\n"


def test_an_unmeasured_run_exits_3_even_when_the_gate_only_warns(toy):
    toy.configure("evaluation", gate="warn").serve(upto=100, crashes=100)
    assert [eco_eval(command, toy.folder).returncode for command in ("run", "gate")] == [3, 0]


def test_a_targets_text_cannot_drive_the_terminal(toy):
    done = eco_eval("smoke", toy.write("app.py", "def decide(inputs): raise ValueError('\\x1b[2J[bold]x')").folder)
    assert done.returncode == 1 and "[bold]x" in done.stdout and "\x1b" not in done.stdout


def test_quick_commands_import_nothing_heavy(toy, registry):
    assert toy.release(upto=90).stage == "prod"
    program = f"""
import sys
import eco_eval.cli.main
from eco_eval import api
api.check({str(toy.folder)!r}), api.smoke({str(toy.folder)!r}), api.gate({str(toy.folder)!r})
print(sorted({{"dagster", "mlflow", "numpy", "pandas", "boto3", "openai", "fastapi"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
