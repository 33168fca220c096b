import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from eco_eval import api
from eco_eval.cli.main import app
from eco_eval.errors import BadInput
from eco_eval.golden.case import Case
from eco_eval.golden.read import read_golden_set


def imported(name, content, **options):
    Path(name).write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
    result = api.golden_import(name, "out.jsonl", **options)
    return read_golden_set("out.jsonl").cases, {item.what for item in result.left_out}


@pytest.mark.parametrize(
    ("name", "content", "outputs"),
    [
        (
            "new.jsonl",
            [{"user_input": "Q", "reference": "35", "reference_contexts": ["a|b", "c"], "response": "x"}],
            {"response"},
        ),
        ("new.csv", "user_input,reference,reference_contexts\nQ,35,\"['a|b', 'c']\"", set()),
        ("numpy.csv", "Question,Ground Truths,ground_truth_context,Answer\nQ,['35'],\"['a|b'\n 'c']\",x", {"answer"}),
        (
            "old.csv",
            ',question,ground_truth,reference_contexts,contexts\n0,Q,35,"[""a|b"",""c""]",[\'x\']',
            {"contexts"},
        ),
        (
            "deep.json",
            '[{"input": "Q", "expected_output": "35", "context": ["a|b", "c"], "actual_output": "x"}]',
            {"actual_output"},
        ),
    ],
)
def test_every_spelling_gives_the_same_case(name, content, outputs):
    [case], left_out = imported(name, content)
    assert (case.inputs, case.expected) == ({"question": "Q"}, {"answer": "35", "contexts": ["a|b", "c"]})
    assert left_out == outputs


def test_a_systems_answer_is_expected_only_when_the_user_says_so():
    [case], left_out = imported("a.csv", "question,answer\nQ,A")
    assert (case.expected, left_out) == ({}, {"answer"})
    [case], _ = imported("a.csv", "question,answer\nQ,A", mapping={"answer": "expected.answer"}, overwrite=True)
    assert case.expected == {"answer": "A"}


def test_deepeval_lists_and_tools():
    tools = '"[{""name"": ""search"", ""inputParameters"": {""q"": 1}}]"'
    [case], left_out = imported("a.csv", f"input,context,expected_tools,name\nQ,a|b,{tools},first")
    search = {"name": "search", "arguments": {"q": 1}}
    assert case == Case("first", {"question": "Q"}, {"contexts": ["a", "b"], "trajectory": [search]})
    assert left_out == set()


def test_a_conversation_becomes_a_question_and_its_history():
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Q"}]
    [case], _ = imported("a.jsonl", [{"input": messages, "ideal": ["11", "eleven"]}])
    assert case.inputs == {"question": "Q", "history": messages[:1]}
    assert case.expected == {"answer": "11", "acceptable": ["11", "eleven"]}


def test_promptfoo_table():
    header = "topic,__expected1,__expected2,__expected3,__expected4,__metadata:tags[],__threshold"
    row = '007,Note: yes,"contains-all: {{topic}}, b",javascript: true,is-json,"a,b\\,c",0.5'
    [case], left_out = imported("a.csv", f"{header}\n{row}")
    assert (case.inputs, case.labels) == ({"topic": "007"}, {"tags": ["a", "b,c"]})
    assert case.expected == {"answer": "Note: yes", "contains": ["007", "b"]}
    assert left_out == {"javascript assertions", "is-json assertions", "__threshold"}


def test_promptfoo_config_keeps_the_answer_from_the_target():
    config = """
    defaultTest: {assert: [{type: contains, value: always}]}
    tests:
    - description: first
      vars: {q: Hi, answer: Hello}
      assert:
      - {type: equals, value: "{{ answer }}"}
      - {type: not-contains, value: Bye}
      - {type: contains, value: x, transform: output.id}
    """
    [case], left_out = imported("promptfooconfig.yaml", config)
    assert case == Case("first", {"q": "Hi"}, {"answer": "Hello", "absent": ["Bye"], "contains": ["always"]})
    assert left_out == {"transformed contains assertions"}


def test_repeated_names_lose_no_row():
    cases, _ = imported("a.csv", "name,input\nsame,A\nsame,B")
    assert [case.name for case in cases] == ["same", "same (2)"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("ask,gold\n" + "a,b\n" * 2000, {}, r"which of its columns \(ask, gold\).*--map"),
        ("text\na", {"mapping": {"txt": "inputs.q"}}, "no column 'txt'. Did you mean text"),
        ("text\na", {"mapping": {"text": "input.q"}}, "Cannot map a column to 'input.q'"),
        ("question,reference,ground_truth\nQ,A,B", {}, "a.csv:2: .*fills expected.answer too"),
        ("question,reference\nQ,A\n,B", {}, "a.csv:3: the row has no input"),
        ("question,reference_contexts\nQ,\"['a', 'b\"", {}, "a.csv:2: reference_contexts: .* cannot be read"),
        ("question\n", {}, "has no cases"),
    ],
    ids=range(7),
)
def test_a_fault_writes_nothing(content, options, message):
    with pytest.raises(BadInput, match=message):
        imported("a.csv", content, **options)
    assert not Path("out.jsonl").exists()


def test_never_overwrites_unasked():
    Path("out.jsonl").write_text("mine")
    with pytest.raises(BadInput, match="--overwrite"):
        imported("a.csv", "question\nQ")
    with pytest.raises(BadInput, match="named twice"):
        api.golden_import("./out.jsonl", "out.jsonl", overwrite=True)
    assert Path("out.jsonl").read_text() == "mine"


def test_the_command_maps_and_splits_columns():
    Path("a.csv").write_text("id,Text,labels,priority\n007,Help,Billing;Refund,P1")
    options = ["--map", "text=inputs.question", "--map", "labels=expected.labels", "--split", "labels=;"]
    result = CliRunner().invoke(app, ["golden", "import", "a.csv", "--out", "out.jsonl", *options])
    assert result.exit_code == 0
    assert "priority (1 of the rows): not a known column" in result.output
    assert read_golden_set("out.jsonl").cases == [Case("007", {"question": "Help"}, {"labels": ["Billing", "Refund"]})]


@pytest.mark.parametrize(
    ("name", "cases", "without_expected"),
    [
        ("deepeval_goldens.csv", 15, 0),
        ("deepeval_goldens.json", 15, 0),
        ("openai_evals_fuzzy_match.jsonl", 3, 0),
        ("promptfoo_csv_metadata.csv", 3, 0),
        ("promptfoo_simple_csv.csv", 4, 4),
        ("ragas_hf_doc_qa_eval.csv", 65, 1),
        ("ragas_support_triage.csv", 20, 0),
    ],
)
def test_the_other_tools_own_examples(public_data, name, cases, without_expected):
    result = api.golden_import(public_data / "peer_files" / name, "out.jsonl")
    assert (result.cases, result.without_expected) == (cases, without_expected)


@pytest.mark.parametrize(
    ("content", "inputs", "expected"),
    [
        ("language,body\nFrench,Hi", {"language": "French", "body": "Hi"}, {}),
        ("id,Text,labels,priority\n1,Hi,a;b,P1", {"text": "Hi"}, {"labels": "a;b", "priority": "P1"}),
    ],
)
def test_a_table_with_no_question_says_how_it_was_read(content, inputs, expected):
    Path("a.csv").write_text(content)
    assert api.golden_import("a.csv", "out.jsonl").assumed
    [case] = read_golden_set("out.jsonl").cases
    assert (case.inputs, case.expected) == (inputs, expected)


@pytest.mark.parametrize("column", ["contexts", "reference_contexts", "context"])
@pytest.mark.parametrize("cell", ["\"['a | b', 'c;d']\"", '"[""a | b"", ""c;d""]"'])
def test_a_bar_or_semicolon_inside_an_item_does_not_split_it(column, cell):
    [case], _ = imported("a.csv", f"question,{column}\nQ,{cell}")
    assert case.expected == {"contexts": ["a | b", "c;d"]}


def test_a_systems_outputs_can_be_scored_as_they_are(lay_out):
    metrics = [{"scorer": "categorical"}, {"scorer": "retrieval_hit"}]
    evaluation = {"golden_set": "cases.jsonl", "replicates": 1, "metrics": metrics}
    folder = lay_out({"name": "old", "target": {"recorded": "outputs.jsonl"}, "evaluation": evaluation})
    Path("a.csv").write_text("input,expected_output,actual_output,retrieval_context\nQ,A,A,x|A\nR,B,C,B")
    result = api.golden_import("a.csv", folder / "cases.jsonl", outputs=folder / "outputs.jsonl")
    assert (result.outputs, result.left_out) == (2, [])
    assert [metric.median for metric in api.run(folder).scorecard.metrics.values()] == [0.5, 1]


def test_a_damaged_row_is_left_out_by_line():
    cases, left_out = imported("a.csv", 'question,expected_answer,\nQ,A,\nase, d",64')
    assert (len(cases), left_out) == (1, {"the row on line 3"})
