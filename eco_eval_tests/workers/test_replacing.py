"""A call that hangs or brings its worker down costs one case, and the run goes on."""

import os
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from eco_eval.results.results import Results
from eco_eval_tests.toy import cases, eco_eval, start

APP = """
import asyncio, ctypes, os, random, re, signal, time
def decide(inputs):
    time.sleep(0.05 if inputs["n"] == 3 else 0.1)
    if inputs["n"] == 3:
        {fault}
    return {{"label": "yes"}}
"""
FAULTS = {
    "os._exit(0)": "exit code 0",
    "ctypes.string_at(0)": "SIGSEGV",
    "os.kill(os.getpid(), signal.SIGKILL)": "SIGKILL",
    "time.sleep(3600)": "timed out",
    "re.fullmatch(r'(a+)+', 'a' * 60 + '!')": "timed out",
}


def errors_of(toy, app, count=8, **settings):
    settings = {"replicates": 1, "smoke_set": None, "timeout": 1.5} | settings
    scorecard = (
        toy.write("app.py", app).set_cases(cases(count)).configure("evaluation", **settings).evaluate().scorecard
    )
    results = Results(toy.archive, scorecard)
    return {each.case.name: error for each in results if (error := each.attempts[0].error)}


def is_gone(process_id, seconds=10):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize("fault", FAULTS)
def test_only_the_call_at_fault_counts_as_wrong(toy, fault):
    errors = errors_of(toy, APP.format(fault=fault), concurrency=4)
    assert list(errors) == ["c003"] and FAULTS[fault] in errors["c003"]


@pytest.mark.parametrize("fault", ["await asyncio.sleep(3600)", "time.sleep(3600)", "os._exit(1)"])
def test_the_same_holds_on_an_event_loop(toy, fault):
    app = APP.replace("def decide", "async def decide").replace("time.sleep(0", "await asyncio.sleep(0")
    assert list(errors_of(toy, app.format(fault=fault), concurrency=4)) == ["c003"]


def test_a_lock_that_a_hung_call_holds_goes_with_its_worker(toy):
    app = "import threading\nLOCK = threading.Lock()\n" + APP.replace(
        "    time.sleep(0.05", "    with LOCK: time.sleep(0.05"
    )
    assert list(errors_of(toy, app.format(fault="with LOCK: time.sleep(3600)"), concurrency=1)) == ["c003"]


def test_a_crash_that_does_not_recur_still_costs_a_case(toy, tmp_path):
    fault = f"os.path.exists({str(tmp_path / 'once')!r}) or (open({str(tmp_path / 'once')!r}, 'w'), os._exit(1))"
    toy.configure(None, ignore=[str(tmp_path / "once")])
    (error,) = errors_of(toy, APP.format(fault=fault)).values()
    assert "during this call or one beside it" in error


def test_a_child_in_a_session_of_its_own_goes_with_a_worker_that_crashes(toy, tmp_path):
    child = "subprocess.Popen(['sleep', '600'], start_new_session=True)"
    fault = f"print({child}.pid, file=open({str(tmp_path / 'child.log')!r}, 'a'), flush=True); os._exit(1)"
    assert errors_of(toy, "import subprocess" + APP.format(fault=fault), concurrency=1)
    assert is_gone(int((tmp_path / "child.log").read_text()))


def test_a_scorer_that_crashes_costs_one_score(toy):
    toy.write("checks.py", "import os\ndef check(inputs): return inputs['n'] != 3 or os._exit(0)")
    toy.configure("evaluation", metrics=[{"id": "acc", "python": "checks:check"}], replicates=1).set_cases(cases(30))
    metric = toy.evaluate().scorecard.metrics["acc"]
    assert (metric.errors, metric.median) == (1, 1)


def test_a_conversation_is_told_again_to_the_worker_that_takes_over(toy):
    app = """
import os, time
HEARD = {}
def decide(inputs, context):
    HEARD.setdefault(context.session, []).append(inputs["question"])
    time.sleep(0.2)
    if HEARD[context.session] == ["boom"] * 2:
        os._exit(1)
    return {"answer": " ".join(HEARD[context.session])}
"""
    talks = {"calm": ["a", "b", "c"], "wild": ["boom", "boom"]}
    rows = [
        {"name": name, "conversation": {"turns": [{"user": each} for each in said]}, "expected": {"answer": "a b c"}}
        for name, said in talks.items()
    ]
    toy.write("app.py", app).set_cases(rows)
    toy.configure("evaluation", metrics=[{"id": "acc", "scorer": "categorical", "field": "answer"}], smoke_set=None)
    assert toy.evaluate(replicates=1).scorecard.miss_rate == {"calm": 0, "wild": 1}


@pytest.mark.slow
def test_a_frozen_worker_and_its_children_end_when_eco_eval_is_killed(toy, tmp_path):
    ids = tmp_path / "ids"
    fault = f'Path({str(ids)!r}).write_text(f\'{{os.getpid()}} {{Popen(["sleep", "600"]).pid}}\'); {[*FAULTS][-1]}'
    toy.write("app.py", "from pathlib import Path\nfrom subprocess import Popen\n" + APP.format(fault=fault))
    process = start("try", toy.folder)
    while process.poll() is None and not (ids.exists() and ids.read_text()):
        time.sleep(0.05)
    process.kill()
    process.wait()
    assert all(is_gone(int(each)) for each in ids.read_text().split())
    process.communicate()


@pytest.mark.slow
def test_try_prints_the_traceback_and_lends_the_terminal_to_a_breakpoint(toy):
    app = "def decide(inputs):\n    secret_number = 6 * 7\n    breakpoint()\n    return 1 / 0\n"
    toy.write("app.py", app).configure("evaluation", replicates=1)
    process = start("try", toy.folder, "--case", "c001", stdin=subprocess.PIPE)
    out, err = process.communicate("p secret_number\nc\n", timeout=120)
    assert "(Pdb) 42" in err and 'app.py", line 4, in decide' in err and "return 1 / 0" in err
    assert "app.py:4" in out + err and "worker.py" not in err


@pytest.mark.slow
def test_the_system_runs_in_its_own_environment_where_nothing_is_installed(toy):
    environment = toy.folder / ".venv"
    subprocess.run(
        [Path(os.__file__).parents[2] / "bin" / "python3", "-m", "venv", "--without-pip", environment], check=True
    )
    (site,) = environment.glob("lib/*/site-packages")
    (site / "shop_sdk.py").write_text("LABEL = 'yes'")
    (site / "shop_sdk-1.0.dist-info").mkdir()
    (site / "shop_sdk-1.0.dist-info" / "RECORD").write_text("shop_sdk.py,,\n")
    app = "import importlib.util, shop_sdk\nassert not importlib.util.find_spec('msgspec')\n"
    toy.write("app.py", app + "def decide(inputs): return {'label': shop_sdk.LABEL}")
    done = eco_eval("run", toy.folder)
    assert done.returncode == 0 and ".venv/bin/python" in done.stdout + done.stderr
    (site / "shop_sdk-1.0.dist-info").rename(site / "shop_sdk-1.1.dist-info")
    assert "the package shop_sdk went from 1.0 to 1.1" in " ".join(eco_eval("gate", toy.folder).stdout.split())
    done = eco_eval("check", toy.configure("target", interpreter="eco-eval").folder)
    assert done.returncode == 2 and "No module named 'shop_sdk'" in done.stderr and "interpreter:" in done.stderr


def test_what_a_system_prints_is_shown_without_its_secrets(toy, capsys, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "given-4f9a8b7c6d5e")
    app = """
import os, sys
os.environ["VAULT_TOKEN"] = "fetched-" + "1a2b3c4d5e6f"
print("signing in with", os.environ["VAULT_TOKEN"])
def decide(inputs):
    os.write(2, f"compiled code has {os.environ['SHOP_API_KEY']}\\n".encode())
    print(os.environ["SHOP_API_KEY"] * 20_000, file=sys.stderr)
    return {"label": "yes"}
"""
    assert errors_of(toy, app, count=2, concurrency=1, timeout=30) == {}
    printed = capsys.readouterr().err
    assert "signing in with [redacted]" in printed and "compiled code has [redacted]" in printed
    assert printed.count("[redacted]") == 40_003
