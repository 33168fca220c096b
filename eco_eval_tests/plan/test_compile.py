import json

import jsonschema
import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval_tests.toy import cases


def faults(toy):
    with pytest.raises(BadInput) as raised:
        api.check(toy.folder)
    return raised.value.faults


@pytest.mark.parametrize(
    ("block", "keys", "fix"),
    [
        ("evaluation", {"replicate": 3}, "Did you mean replicates?"),
        ("evaluation", {"replicates": 0}, "a whole number from 1 to 100"),
        ("evaluation", {"thresholds": {"ac": 0.9}}, "Did you mean acc?"),
        ("evaluation", {"thresholds": {"acc": 90}}, "Did you mean 0.9?"),
        ("evaluation", {"thresholds": {"acc": float("nan")}}, "valid number"),
        ("evaluation", {"gate": "on"}, "'block', 'warn' or 'off'"),
        ("evaluation", {"metrics": [{"id": "acc", "scorer": "categorial"}]}, "Did you mean categorical?"),
        ("evaluation", {"cluster_by": "langauge"}, "Did you mean language?"),
        ("evaluation", {"judge": "local"}, "keys such as model"),
        (None, {"target": {"python": "app.decide"}}, "module:function"),
        (None, {"watch": ["*.md"]}, "matches no file"),
        ("promotion", {"staging": 0.9}, "must not be above"),
        (None, {"target": {"pyton": "app:decide"}}, "Did you mean python?"),
        (None, {"serving": {"prompt": {"file": "gone.txt"}}}, "gone.txt"),
        (None, {"serving": {"key": "${OPENAI_API_KEY}"}}, "no secret"),
        (None, {"name": "../up"}, "letters, digits"),
    ],
)
def test_a_bad_value_names_file_line_and_fix(toy, block, keys, fix):
    (fault,) = faults(toy.configure(block, **keys))
    assert fix in fault and fault.partition("ecosystem.yaml:")[2][0].isdigit()


def test_a_repeated_key_is_refused(toy):
    text = (toy.folder / "ecosystem.yaml").read_text()
    assert "serving" in faults(toy.write("ecosystem.yaml", text + "serving: {}\n"))[0]


def test_all_faults_of_the_cases_are_reported_together(toy):
    rows = cases(5)
    rows[1]["inputs"], rows[3]["inputs"] = {}, {"n": "three"}
    found = faults(toy.configure(None, inputs={"n": "number"}).set_cases(rows))
    assert [fault.partition("cases.jsonl:")[2][0] for fault in found] == ["2", "4"]


def test_a_case_that_no_metric_would_score_is_refused(toy):
    rows = cases(5)
    rows[2]["expected"], rows[3]["expected"] = {"verdict": "yes"}, {"should_abstain": True}
    (fault,) = faults(toy.set_cases(rows))
    assert "cases.jsonl:3" in fault and "no metric would score it" in fault
    toy.configure("evaluation", metrics=[{"id": "acc", "field": "label", "scorer": "categorical", "optional": True}])
    assert api.check(toy.folder).cases == 5


def test_an_empty_golden_set_is_bad_input(toy):
    assert "no cases" in faults(toy.set_cases([]))[0]


def test_a_golden_version_is_its_content(toy):
    version = api.check(toy.folder).golden_version
    assert api.check(toy.set_cases(cases(100)[::-1]).folder).golden_version == version
    assert api.check(toy.set_cases(cases(99)).folder).golden_version != version


def test_the_schema_accepts_a_config_and_refuses_a_typo(toy):
    schema, config = api.schema(), toy.plan.ecosystem.source.data
    jsonschema.validate(config, schema)
    config["evaluation"]["metrics"][0]["feild"] = "label"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(config, schema)


@pytest.mark.parametrize(
    ("expected", "passed"),
    [
        ({"keyword": "THIRTY days", "should_abstain": False, "lane": "Care"}, True),
        ({"keyword": "sixty"}, False),
        ({"should_abstain": True}, False),
        ({"lane": "stylist"}, False),
        ({"absent": 1}, False),
    ],
)
def test_the_smoke_gate(toy, expected, passed):
    output = {"answer": "sixty", "contexts": ["Return within thirty days."], "lane": "care"}
    toy.write("app.py", f"def decide(inputs, context): return {output} if context.run_mode == 'offline' else None")
    toy.write("smoke.jsonl", json.dumps({"name": "s", "inputs": {"n": 1}, "expected": expected}))
    assert api.smoke(toy.folder).passed == passed


def test_a_smoke_case_that_expects_part_of_a_rag_answer_is_told_about_keyword(toy):
    toy.write("app.py", "def decide(inputs): return {'answer': 'It opened in 1950.', 'contexts': ['Opened in 1950.']}")
    toy.write("smoke.jsonl", '{"name": "s", "inputs": {"n": 0}, "expected": {"answer": "1950"}}')
    assert "use expected.keyword" in api.smoke(toy.folder).reason
    toy.write("smoke.jsonl", '{"name": "s", "inputs": {"n": 0}, "expected": {"keyword": "1950"}}')
    assert api.smoke(toy.folder).passed
