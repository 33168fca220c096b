import textwrap

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.results.results import Results
from eco_eval_tests.toy import APP, cases


def run(toy, body, signature="def decide(inputs)", count=2, **settings):
    toy.write("app.py", f"import asyncio, os, sys, threading, time\n{signature}:\n{textwrap.indent(body, '    ')}")
    return toy.set_cases(cases(count)).configure("evaluation", smoke_set=None, **settings).evaluate()


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("time.sleep(3600)", "timed out"),
        ("sys.exit(0)", "SystemExit"),
        ("return 1 / 0", "app.py:3"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("return {'label': 'yes', 'p': float('nan')}", "not JSON"),
        ("return {'label': 'yes', 'p': object()}", "not JSON"),
        ("x = {}; x['x'] = x; return x", "not JSON"),
        ("return {'label': 'yes', 'p': '\\ud800'}", "not JSON"),
        ("return 'yes'", "Return a dict"),
        ("return {'label': 'y' * 5_000_000}", "larger than"),
        ("return eval('{\"a\":' * 70 + '1' + '}' * 70)", "nested"),
    ],
)
def test_a_misbehaving_target_is_a_miss(toy, body, error):
    found = run(toy, body, timeout=0.3 if "sleep" in body else 60)
    assert (found.gate.exit_code, found.scorecard.target_errors) == (3, 6)
    assert error in found.scorecard.first_target_error


def test_libraries_own_values_need_no_adapter(toy):
    kinds = """import dataclasses, datetime, enum, numpy, pydantic
class Source(pydantic.BaseModel):
    signature: bytes
    on: datetime.date
Hit = dataclasses.make_dataclass("Hit", ["source", "score"])
Label = enum.Enum("Label", {"YES": "yes"})
def decide(inputs)"""
    body = (
        "return {'label': Label.YES, 'hits': (Hit(Source(signature=b'\\xff', on='2027-01-02'), numpy.float32(0.5)),)}"
    )
    (result,) = Results(toy.archive, run(toy, body, kinds, count=1).scorecard)
    hit = {"source": {"signature": "/w==", "on": "2027-01-02"}, "score": 0.5}
    assert result.attempts[0].output == {"label": "yes", "hits": [hit]}


def test_a_secret_that_only_the_worker_loads_is_not_stored(toy, home):
    body = "os.environ['VAULT_API_KEY'] = key = 'sk-' + '7a' * 12\nreturn {'label': key}"
    assert run(toy, body).scorecard.notes[0].fields == {"outputs": "6"}
    assert not [path for path in home.rglob("*") if path.is_file() and b"7a7a7a" in path.read_bytes()]


def test_a_target_cannot_spoil_its_inputs_or_serving_and_never_sees_expected(toy):
    body = "seen = inputs | context.serving\ninputs.clear(); context.serving.clear()\nreturn {'seen': seen}"
    scorecard = run(toy, body, "def decide(inputs, context)", count=1).scorecard
    (result,) = Results(toy.archive, scorecard)
    assert [attempt.output["seen"] for attempt in result.attempts] == [{"n": 0, "upto": 90}] * 3


def test_calls_run_at_once(toy):
    found = run(toy, "gate.wait(20)\nreturn {'label': 'yes'}", "gate = threading.Barrier(6)\ndef decide(inputs)")
    assert found.scorecard.target_errors == 0


def test_edited_code_is_the_code_that_runs(toy):
    assert run(toy, "return {'label': 'yes'}").scorecard.metrics["acc"].median == 1
    assert run(toy, "return {'label': 'nay'}").scorecard.metrics["acc"].median == 0


def test_two_ecosystems_may_each_have_an_app(toy, lay_out):
    config = toy.plan.ecosystem.source.data | {"name": "other"}
    files = {"cases.jsonl": cases(1), "smoke.jsonl": cases(1), "app.py": "def decide(inputs): return {}"}
    other = lay_out(config, files)
    assert [api.smoke(folder).passed for folder in (toy.folder, other, toy.folder)] == [True, False, True]


def test_a_secret_in_an_error_is_not_stored(toy, monkeypatch, home):
    monkeypatch.setenv("SHOP_API_KEY", "sk-0123456789abcdef")
    found = run(
        toy,
        "if inputs['n']: raise ValueError(os.environ['SHOP_API_KEY'])\nreturn {'label': os.environ['SHOP_API_KEY']}",
    )
    assert not [path for path in home.rglob("*") if path.is_file() and b"sk-0123" in path.read_bytes()]
    assert found.scorecard.notes[0].fields == {"outputs": "3"}


@pytest.mark.parametrize(
    "code", ["def other(): pass", "import nothing_of_the_kind", "import os; os._exit(0)", "def decide(): pass"]
)
def test_a_target_that_cannot_load_is_bad_input(toy, code):
    with pytest.raises(BadInput, match=r"ecosystem.yaml:\d+"):
        api.check(toy.write("app.py", code).folder)


def test_a_watched_file_that_was_read_on_import_is_read_again(toy):
    read = "import pathlib\nLABEL = pathlib.Path(__file__).with_name('label.txt').read_text()\ndef decide(inputs)"
    toy.write("label.txt", "yes").configure(None, watch=["label.txt"])
    assert run(toy, "return {'label': LABEL}", read).scorecard.metrics["acc"].median == 1
    assert toy.write("label.txt", "no").evaluate().scorecard.metrics["acc"].median == 0


def test_watched_code_outside_the_folder_is_imported_again(toy, monkeypatch):
    (toy.folder.parent / "toy_library.py").write_text("LABEL = 'yes'")
    monkeypatch.syspath_prepend(toy.folder.parent)
    toy.configure(None, watch=["../toy_library.py"])
    found = run(toy, "import toy_library\nreturn {'label': toy_library.LABEL}")
    (toy.folder.parent / "toy_library.py").write_text("LABEL = 'no'")
    assert [each.scorecard.metrics["acc"].median for each in (found, toy.evaluate())] == [1, 0]


def test_a_target_that_changes_folder_does_not_move_the_store(toy, monkeypatch):
    monkeypatch.setenv("ECO_EVAL_HOME", "relative")
    toy.write(
        "app.py", APP.replace("    n = ", "    os.stat('app.py')\n    n = ") + "os.chdir(os.path.dirname(__file__))"
    )
    assert api.run(toy.folder).gate.allow_deploy and not (toy.folder / "relative").exists()
