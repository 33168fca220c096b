"""The examples of the pages on golden sets and deployment."""

import re
from pathlib import Path

import yaml

from eco_eval import api
from eco_eval.golden.read import parse_golden_set

DOCS = Path(__file__).parents[3] / "docs"


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_table_is_the_same_case_as_the_json():
    table = parse_golden_set(block("golden-sets.md", "csv").encode(), "a.csv", {"amount": "number"})
    assert table.version == parse_golden_set(block("golden-sets.md", "json").encode(), "a.jsonl").version


def test_imported_results_fit_the_first_config(lay_out):
    folder = lay_out(yaml.safe_load(block("coming-from.md", "yaml")))
    Path("results.csv").write_text("user_input,reference,response,retrieved_contexts\nQ,A,A,['A']")
    api.golden_import("results.csv", folder / "cases.jsonl", outputs=folder / "outputs.jsonl")
    assert "faithfulness" in api.check(folder).metrics


def test_promptfoos_assertions_pass_and_fail_under_the_listed_metrics(lay_out):
    words = {"scorer": "contains", "whole": False}
    metrics = [
        {"scorer": "categorical"},
        {"scorer": "regex", "expected": "regex"},
        words | {"id": "all", "expected": "contains"},
        words | {"id": "any", "expected": "contains_any", "match": "any"},
        words | {"id": "none", "expected": "absent", "absent": True},
    ]
    evaluation = {"golden_set": "cases.jsonl", "replicates": 1, "metrics": metrics}
    outputs = [{"name": "right", "answer": "red 7"}, {"name": "wrong", "answer": "blue"}]
    folder = lay_out({"name": "p", "target": {"recorded": "o.jsonl"}, "evaluation": evaluation}, {"o.jsonl": outputs})
    header = "__description,q," + ",".join(f"__expected{number}" for number in range(5))
    asserts = r'red 7,contains: red,"contains-any: red,green",not-contains: blue,regex: \d'
    Path("tests.csv").write_text(f"{header}\nright,a,{asserts}\nwrong,b,{asserts}")
    api.golden_import("tests.csv", folder / "cases.jsonl")
    assert [metric.median for metric in api.run(folder).scorecard.metrics.values()] == [0.5] * 5
