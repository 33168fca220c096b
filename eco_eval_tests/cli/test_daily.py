import json

import pytest
from typer.testing import CliRunner

from eco_eval import api
from eco_eval.cli.main import app
from eco_eval.errors import BadInput
from eco_eval_tests.toy import cases


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def evaluated(toy):
    toy.set_cases(cases(10)).serve(upto=8, flaky={"1": [2]}).evaluate()
    return toy


def test_try_prints_and_stores_nothing(toy, home):
    tried = api.try_cases(toy.serve(upto=60).folder, labels={"language": "DE"})
    assert (len(tried.cases), tried.scores, tried.replicates) == (50, {"acc": 0.6}, 3)
    assert not home.exists() and not api.gate(toy.folder).gate.allow_deploy
    assert command("try", toy.serve(upto=60, crashes=50).folder).exit_code == 3


def test_try_reruns_the_failed_cases_with_an_override(evaluated):
    found = json.loads(command("try", evaluated.folder, "--failed", "--set", "upto=10", "--json").stdout)
    assert {line["name"]: line["miss_rate"] > 0 for line in found["cases"]} == {
        "c001": True,
        "c008": False,
        "c009": False,
    }
    assert "output.label: no" in command("try", evaluated.folder, "--case", "c009").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["try", "--case", "c0009"], "Did you mean c009"),
        (["try", "--label", "langauge=de"], "Did you mean language"),
        (["try", "--label", "language=fr"], "Choose from: de, en"),
        (["gate", "--set", "uptoo=1"], "Did you mean upto"),
        (["gate", "--set", "upto=many"], "is text"),
        (["show", "c0009"], "Did you mean c009"),
        (["cases", "--where", "accc < 1"], "Did you mean acc"),
        (["cases", "--where", "acc < high"], "needs a number"),
        (["cases", "--where", "(acc < 1"], "bracket"),
        (["cases", "--where", "name = 'c0"], "quote"),
        (["cases", "--where", "__import__('os').getcwd()"], "no field"),
        (["cases", "--where", "(" * 500 + "failed"], "nested"),
        (["cases", "--run", "nothing"], "no evaluation of"),
    ],
)
def test_a_slip_is_named_with_its_likely_fix(evaluated, arguments, message):
    with pytest.raises(BadInput, match=message):
        command(arguments[0], evaluated.folder, *arguments[1:])


@pytest.mark.parametrize(
    ("where", "names"),
    [
        ("acc < 1", [8, 9, 1]),
        ("acc<1 and language=de", [9, 1]),
        ("flaky or inputs.n >= 9", [9, 1]),
        ('not (labels.language == "en" or acc = 1)', [9, 1]),
        ("output.label != yes and why ~ 'NO'", [8, 9, 1]),
    ],
)
def test_where_filters_the_cases(evaluated, where, names):
    assert [line.name for line in api.cases(evaluated.folder, where=where).cases] == [f"c00{n}" for n in names]


def test_an_earlier_run_can_be_listed_and_opened(evaluated):
    evaluated.serve(upto=10).evaluate()
    newest, earlier = api.runs(evaluated.folder)
    assert (newest.roles, newest.scores, earlier.roles) == (["current"], {"acc": 1}, [])
    assert not api.cases(evaluated.folder, failed=True).cases
    shown = command("show", evaluated.folder, "c001", "--run", earlier.candidate).stdout
    assert "Replicates 1, 2" in shown and "Replicate 3" in shown and "has changed since this evaluation" in shown
    assert earlier.evaluation in command("runs", evaluated.folder).stdout


def test_an_override_is_a_candidate_of_its_own(evaluated):
    assert command("gate", evaluated.folder).exit_code == 0
    assert command("gate", evaluated.folder, "--set", "upto=10").exit_code == 1
    assert api.run(api.with_serving(evaluated.folder, {"upto": 2})).gate.exit_code == 1
    assert command("gate", evaluated.folder, "--set", "upto=8").exit_code == 0


def test_text_stays_text_in_an_override(toy):
    toy.serve(upto=1, model="a", prompt="b").write("p.txt", "from a file")
    arguments = ["--set", "model=3.10", "--set", "prompt={file: p.txt}", "--json"]
    candidate = json.loads(command("check", toy.folder, *arguments).stdout)["candidate"]
    assert candidate == toy.serve(upto=1, model="3.10", prompt="from a file").plan.candidate.key


def test_compare_takes_several_runs(evaluated):
    keys = [evaluated.serve(upto=upto).evaluate().scorecard.candidate for upto in (10, 9, 1)]
    done = command("compare", evaluated.folder, *keys, "--json")
    changes = [each["metrics"]["acc"]["difference"] for each in json.loads(done.stdout)["comparisons"]]
    assert (done.exit_code, changes) == (1, [-0.1, -0.9])


def test_a_conversation_is_shown_as_a_dialogue(toy):
    call = {"id": "1", "function": {"name": "renew", "arguments": '{"weeks": 3}'}}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "done"},
        {"role": "assistant", "content": "Renewed."},
    ]
    toy.write("app.py", f"def decide(inputs): return {{'label': 'yes', 'messages': {messages}}}")
    toy.set_cases([{"name": "c", "conversation": {"turns": [{"user": "Renew it"}]}, "expected": {"label": "yes"}}])
    shown = command("try", toy.folder).stdout
    assert '  user: Renew it\n  call: renew({"weeks":3}) → done\n  assistant: Renewed.\n' in shown
    assert "output.label: yes" in shown and "output.messages" not in shown
