from contextlib import ExitStack

import pytest

from eco_eval.dependencies.files import ProjectFiles
from eco_eval.errors import BadInput
from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample
from eco_eval.scorers.python import PythonScorer
from eco_eval.store.project import Project
from eco_eval.workers.interpreter import OWN, Interpreter
from eco_eval.workers.user_code import UserCode


def new_sample():
    return Sample(Case("c", {"q": 1}, {"a": [2]}, {"language": "en"}), {"a": [3]})


@pytest.fixture
def scorer_of(tmp_path):
    project = ProjectFiles(tmp_path, Project.here())

    def load(code, **options):
        (tmp_path / "my_checks.py").write_text(code)
        scorer = PythonScorer(id="m", python="my_checks:f", **options)
        scorer.runs_in(
            running.enter_context(UserCode("m", project, Interpreter(OWN, project))).function(scorer.python, 1, 60)
        )
        scorer.prepare(tmp_path, [new_sample().case])
        return scorer

    with ExitStack() as running:
        yield load


@pytest.mark.parametrize(
    "code",
    [
        "def f(output, expected): return (output, expected) == ({'a': [3]}, {'a': [2]})",
        "def f(got, want, /): return (got, want) == ({'a': [3]}, {'a': [2]})",
        "def f(expected, result, limit=5): return (result, limit) == ({'a': [3]}, 5)",
        "def f(*, labels, inputs): return (labels, inputs) == ({'language': 'en'}, {'q': 1})",
        "def f(case, output): return case.name == case['name'] == 'c'",
        "def f(**everything): return everything['inputs'] == {'q': 1}",
        "def f(*both): return both == ({'a': [3]}, {'a': [2]})",
        "import asyncio\nasync def f(output): return await asyncio.sleep(0, output == {'a': [3]})",
    ],
)
def test_signatures(scorer_of, code):
    assert scorer_of(code).score(new_sample()).value == 1


@pytest.mark.parametrize(
    ("result", "value", "reason"),
    [
        ("False", 0, "my_checks:f returned False"),
        ("numpy.float32(1) > 0", 1, ""),
        ("None", None, ""),
        ("{'score': 0.25, 'reason': 'thin'}", 0.25, "thin"),
        ("{'value': True}", 1, ""),
    ],
)
def test_results(scorer_of, result, value, reason):
    score = scorer_of(f"import numpy\ndef f(output): return {result}").score(new_sample())
    assert (score.value, score.reason, score.error) == (value, reason, None)


@pytest.mark.parametrize("result", ["float('nan')", "1.5", "-1", "'1'", "[1]", "{}", "{'ok': 1}", "1 / 0", "exit(0)"])
def test_anything_else_is_an_error(scorer_of, result):
    score = scorer_of(f"from sys import exit\ndef f(output): return {result}").score(new_sample())
    assert score.value is None and score.error.startswith("my_checks:f: ")


def test_it_cannot_change_what_other_scorers_see(scorer_of):
    sample = new_sample()
    scorer_of("def f(output, expected, case): output['a'].clear(); expected.clear(); case.inputs.clear()").score(sample)
    assert sample == new_sample()


def test_field_options_and_direction(scorer_of):
    code = "def f(output, expected, scale): return (output[0] - expected[0]) / scale"
    scorer = scorer_of(code, field="a", options={"scale": 4}, lower_is_better=True)
    assert scorer.score(new_sample()).value == 0.25
    assert scorer.score(Sample(new_sample().case, {})).value == scorer.miss(new_sample().case).value == 1
    assert not scorer.applies(Case("other", {}))


def test_a_signature_that_cannot_be_called_is_refused(scorer_of):
    with pytest.raises(BadInput, match="It may take output"):
        scorer_of("def f(a, b, c): ...")


def test_secrets_are_struck_out(scorer_of, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-0123456789")
    assert "sk-01" not in scorer_of("def f(output): raise ValueError('sk-0123456789')").score(new_sample()).error


def test_edited_code_is_another_scorer(scorer_of, tmp_path):
    before = scorer_of("def f(output): return 0").identity(tmp_path)
    edited = scorer_of("def f(output): return 1")
    assert edited.identity(tmp_path) != before and edited.score(new_sample()).value == 1
