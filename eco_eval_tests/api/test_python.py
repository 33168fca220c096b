import asyncio
import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pandas
import pytest

import eco_eval
from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval_tests.toy import cases

ROWS = [{"question": word, "answer": word.upper()} for word in ("one", "two", "three", "four")]


def shout(inputs):
    return inputs["question"].upper().replace("FOUR", "<b>4</b>")


@pytest.mark.parametrize(
    "given",
    [
        ROWS,
        pandas.DataFrame(ROWS),
        pandas.DataFrame(
            [{"inputs.question": row["question"], "expected": row["answer"], "language": None} for row in ROWS]
        ),
        [{"inputs": {"question": row["question"]}, "expected": {"answer": row["answer"]}} for row in ROWS],
        "cases.csv",
    ],
)
def test_cases_come_in_any_shape_and_nothing_is_stored(given, home):
    pandas.DataFrame(ROWS).to_csv("cases.csv", index=False)
    result = eco_eval.evaluate(shout, given, "categorical")
    assert (result.scorecard.metrics["categorical"].median, result.gate.allow_deploy, home.exists()) == (
        0.75,
        True,
        False,
    )


def test_metrics_are_names_options_or_functions():
    def is_short(output):
        return len(output["answer"]) == 3

    metrics = [{"id": "exact", "scorer": "categorical"}, is_short, {"id": "one", "scorer": lambda output: 1}]
    result = eco_eval.evaluate(shout, ROWS, metrics, replicates=2, thresholds={"is_short": 0.9})
    frame = result.to_pandas()
    assert result.gate.exit_code == 1 and frame[["exact", "is_short", "one"]].mean().tolist() == [0.75, 0.5, 1]
    assert len(frame) == 8 and frame["missed"].sum() == 4 and frame["output.answer"][0] == "ONE"
    assert msgspec.to_builtins(result)["gate"]["decision"] == "block"
    assert "<b>" not in result._repr_html_() and "Blocked" in result._repr_html_()


def test_it_works_inside_a_running_event_loop():
    async def answer(inputs, context):
        await asyncio.sleep(0)
        return {"answer": inputs["question"] * context.serving["times"]}

    async def notebook():
        return eco_eval.evaluate(answer, ROWS, ["categorical"], serving={"times": 1}, replicates="auto")

    assert asyncio.run(notebook()).scorecard.metrics["categorical"].median == 1


def test_evaluate_async_uses_the_callers_loop_and_a_lambda_may_return_a_coroutine():
    async def notebook():
        own = asyncio.get_running_loop()

        async def answer(question):
            return question if asyncio.get_running_loop() is own else "another loop"

        return await eco_eval.evaluate_async(lambda inputs: answer(inputs["question"]), ROWS, "categorical")

    assert asyncio.run(notebook()).scorecard.metrics["categorical"].median == 1


def test_nothing_in_this_process_is_patched(toy):
    def state():
        return os._exit, type(os.environ).__getitem__, Path.exists, os.path.exists, [*sys.path], [*sys.meta_path]

    before, during = state(), []
    eco_eval.evaluate(lambda inputs: during.append(state()) or "", ROWS, "categorical")
    api.check(toy.folder)
    assert during == [before] * 12 and state() == before and "app" not in sys.modules


def test_a_function_that_hangs_is_left_behind():
    over = threading.Event()
    result = eco_eval.evaluate(
        lambda inputs: over.wait() if inputs["question"] == "two" else shout(inputs), ROWS, "categorical", timeout=1.5
    )
    over.set()
    assert result.scorecard.target_errors == 3


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ((ROWS, "categoricl"), {}, r"^metrics\.0\.scorer: unknown scorer 'categoricl'\. Did you mean categorical"),
        ((ROWS, "categorical"), {"replicate": 2}, "Did you mean replicates"),
        (([{"text": "a", "truth": "b"}], "categorical"), {}, r"Name it inputs\.text"),
        (([], "categorical"), {}, "no cases"),
    ],
)
def test_a_slip_is_explained(arguments, settings, message):
    with pytest.raises(BadInput, match=message):
        eco_eval.evaluate(shout, *arguments, **settings)


def test_a_stored_result_has_the_same_views(toy):
    assert api.gate(toy.folder).to_pandas().empty
    toy.evaluate()
    result = api.gate(toy.folder)
    assert result.to_pandas()["acc"].mean() == 0.9 and "May ship" in result._repr_html_()


@pytest.mark.slow
def test_it_works_in_a_real_jupyter_kernel():
    from jupyter_client.manager import run_kernel

    shown = []
    with run_kernel() as kernel:
        code = "import eco_eval\nasync def f(inputs): return inputs['question']\n"
        kernel.execute_interactive(
            f"{code}eco_eval.evaluate(f, {ROWS}, 'categorical')", output_hook=shown.append, timeout=120
        )
    (result,) = [each["content"]["data"] for each in shown if each["msg_type"] == "execute_result"]
    assert "May ship" in result["text/plain"] and result["text/html"].startswith("<iframe")


@pytest.mark.slow
def test_the_pytest_plugin_runs_once_and_reports_each_case(toy, tmp_path, monkeypatch):
    def run_pytest(*arguments):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "eco_eval.pytest_plugin", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True).stdout

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    check = "import sys\ndef test_light(): assert not {'eco_eval.api', 'pydantic', 'msgspec'} & set(sys.modules)"
    (tmp_path / "test_own.py").write_text(check)
    assert "1 passed" in run_pytest()
    (tmp_path / "test_own.py").unlink()
    assert "10 passed, 1 xfailed" in run_pytest("--eco-eval", toy.set_cases(cases(10)).serve(upto=9).folder)
    assert len(toy.archive.run_ids()) == 1
    refused = run_pytest("--eco-eval", toy.serve(upto=5).folder)
    assert "6 failed, 5 passed" in refused and "Blocked: acc is 0.5" in refused
    assert "1 failed" in run_pytest("--eco-eval", toy.folder, "-m", "unit")


@pytest.mark.slow
def test_a_mock_in_the_tests_own_process_does_not_reach_the_run(toy, monkeypatch):
    monkeypatch.syspath_prepend(toy.write("app.py", "import model\ndef decide(inputs): return model.ask()").folder)
    toy.write("model.py", "def ask(): return {'label': 'no'}")
    monkeypatch.setitem(sys.modules, "model", SimpleNamespace(ask=lambda: {"label": "yes"}))
    assert not api.run(toy.folder).gate.allow_deploy
