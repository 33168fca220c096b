import subprocess
import sys

import pytest

from eco_eval_tests.toy import cases

BACKTRACKS = "re.fullmatch(r'(a+)+', 'a' * 60 + '!')"
TARGET = f"""
import asyncio, re, time
def decide(inputs):
    time.sleep(0.1 if inputs["n"] == 3 else 0.3)
    if inputs["n"] == 3:
        {BACKTRACKS}
    return {{"label": "yes"}}
"""
ASYNC_TARGET = TARGET.replace("def decide", "async def decide").replace("time.sleep", "await asyncio.sleep")
SCORER = f"import re\ndef check(inputs):\n    return inputs['n'] != 3 or {BACKTRACKS}"
PROGRAM = """
import sys
from eco_eval.plan.compile import compile_plan
from eco_eval.gate.evaluation import Archive, Champion, RunOptions, evaluate
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store import open_store
plan = compile_plan(load_ecosystem(sys.argv[1]))
scorecard = evaluate(plan, Archive(open_store(), plan.name), Champion(), RunOptions()).scorecard
print(scorecard.first_target_error or scorecard.metrics["acc"].first_error, scorecard.metrics["acc"].median)
"""


@pytest.mark.slow
def test_a_call_that_freezes_python_ends_the_run_by_name_and_the_next_one_gets_past_it(toy, lay_out):
    config = (
        toy.set_cases(cases(8))
        .configure("evaluation", timeout=1, replicates=1, smoke_set=None)
        .plan.ecosystem.source.data
    )
    scored = {"evaluation": config["evaluation"] | {"metrics": [{"id": "acc", "python": "checks:check"}]}}
    kinds = {
        "threads": ("the target", TARGET, {}),
        "coroutines": ("the target", ASYNC_TARGET, {}),
        "scorer": ("the metric acc", "def decide(inputs): return {'label': 'yes'}", scored),
    }
    folders = [
        lay_out(
            config | changes | {"name": name},
            {"app.py": app, "checks.py": SCORER, "cases.jsonl": cases(8)},
        )
        for name, (_, app, changes) in kinds.items()
    ]

    def run_all():
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started = [subprocess.Popen([sys.executable, "-c", PROGRAM, folder], **options) for folder in folders]
        try:
            return [(process.communicate(timeout=90)[0], process.returncode) for process in started]
        finally:
            for process in started:
                process.kill()

    for (who, _, _), (printed, code) in zip(kinds.values(), run_all(), strict=True):
        assert code == 3 and f"Stopped: {who} on case c003 has frozen Python" in printed, printed
    for printed, code in run_all():
        assert code == 0 and "timed out, and froze Python" in printed, printed
