"""Each tool's own files. Those in exports/ were written by the tools themselves: see exports/write.py."""

import json
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pytest
import yaml
from typer.testing import CliRunner

from eco_eval import api
from eco_eval.cli.main import app
from eco_eval.errors import BadInput
from eco_eval.files.workbook import formatted
from eco_eval.golden.case import Conversation, Turn
from eco_eval.golden.read import read_golden_set
from eco_eval.golden.write import edit_golden_set
from eco_eval.recorder import Recorder

EXPORTS = Path(__file__).parent / "exports"
FILES = sorted(path.name for path in EXPORTS.glob("*") if path.suffix in (".json", ".jsonl", ".csv"))
QUESTION, ANSWER = "How long do I have to return a bike?", "You have 30 days."
CONTEXT = "Bikes can be returned within 30 days."
REFUND = {"name": "refund", "arguments": {"order": "A1", "amount": 98}}
TURNS = [Turn("Hi"), Turn("Refund order A1")]


def imported(file, content=None, **options):
    if content is not None:
        Path(file).write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
    result = api.golden_import(file, "cases.jsonl", overwrite=True, **options)
    return read_golden_set("cases.jsonl").cases, result


def outputs():
    return [json.loads(line) for line in Path("outputs.jsonl").read_text().splitlines()]


def printed_config(*arguments, target):
    """ecosystem.yaml, with the block that the command ends on."""
    result = CliRunner().invoke(app, ["golden", "import", *map(str, arguments)])
    assert result.exit_code == 0, result.exception
    block = result.output[result.output.index("evaluation:") :]
    Path("ecosystem.yaml").write_text(yaml.safe_dump({"name": "shop", "target": target}) + block)


@pytest.mark.parametrize("name", [name for name in FILES if "conversation" not in name])
def test_every_export_keeps_its_truth_from_the_inputs(name):
    [case, *_], result = imported(EXPORTS / name)
    assert case.inputs == {"question": QUESTION}
    assert case.expected["answer"] in ("30 days", ["30 days", "a month"])
    assert not [item for item in result.left_out if "not a known column" in item.why]


@pytest.mark.parametrize("name", FILES)
def test_the_printed_block_is_a_valid_evaluation_of_the_cases(name):
    printed_config(EXPORTS / name, target={"http": "http://127.0.0.1:1/"})
    assert api.check(".").metrics


@pytest.mark.parametrize("kind", ["json", "jsonl", "csv"])
def test_deepeval_keeps_arguments_and_sources(kind):
    [case], result = imported(EXPORTS / f"deepeval.{kind}", outputs="outputs.jsonl")
    assert (case.expected["trajectory"], case.labels) == ([REFUND], {"team": "bikes"})
    [output] = outputs()
    assert output["contexts"] == [{"id": "returns.md", "text": CONTEXT}]
    assert output["trajectory"] == [REFUND | {"result": "ok"}]
    assert result.metrics == [{"scorer": "ragas"}, {"scorer": "trajectory"}]


@pytest.mark.parametrize("kind", ["json", "jsonl", "csv"])
def test_deepeval_conversations(kind):
    (scripted, simulated), result = imported(EXPORTS / f"deepeval_conversation.{kind}")
    assert scripted.conversation == Conversation(TURNS, "Get order A1 refunded")
    assert simulated.conversation == Conversation([], "Get order A1 refunded", "curt")
    assert "The order is refunded" in simulated.expected["rubric"]
    assert (result.metrics, result.needs_simulator) == ([{"scorer": "rubric"}], True)
    (replayed, _), _ = imported(EXPORTS / f"deepeval_conversation.{kind}", outputs="outputs.jsonl")
    assert replayed.conversation == Conversation(TURNS)
    assert json.loads(outputs()[0]["messages"][3]["tool_calls"][0]["function"]["arguments"]) == REFUND["arguments"]


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_a_ragas_conversation_gives_no_reply_to_the_target(kind):
    [case], _ = imported(EXPORTS / f"ragas_conversation.{kind}")
    assert (case.inputs, case.conversation, case.expected["trajectory"]) == ({}, Conversation(TURNS), [REFUND])
    assert "answer" not in case.expected


def test_inspect_choices_and_epochs():
    (_, choice), _ = imported(EXPORTS / "inspect.jsonl")
    assert (choice.inputs["choices"], choice.expected) == ({"A": "Sloop", "B": "Tandem"}, {"answer": "B"})
    cases, _ = imported(EXPORTS / "inspect_log.json", outputs="outputs.jsonl")
    assert len(cases) == 1
    assert [(output["name"], output["answer"]) for output in outputs()] == [("return", ANSWER)] * 2
    assert outputs()[0]["messages"][1]["tool_calls"][0]["function"]["name"] == "refund"


def test_an_archived_langfuse_item_is_left_out():
    cases, result = imported(EXPORTS / "langfuse.jsonl")
    assert ([case.name for case in cases], result.left_out[0].what) == (["active"], "archived items")


CALL = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": json.dumps(REFUND["arguments"])}}


@pytest.mark.parametrize(
    ("name", "content", "inputs", "expected"),
    [
        ("a.csv", "input_question,output_answer\nQ,A", {"question": "Q"}, {"answer": "A"}),
        ("a.jsonl", [{"inputs": {"text": "Q"}, "outputs": {"label": "spam"}}], {"text": "Q"}, {"label": "spam"}),
        (
            "a.jsonl",
            [{"inputs": {"messages": [["user", "Q"]]}, "outputs": {"message": {"role": "ai", "tool_calls": [CALL]}}}],
            {"question": "Q"},
            {"trajectory": [REFUND]},
        ),
        (
            "a.csv",
            'inputs,reference_outputs,outputs\n"{""q"": ""Q""}","{""output"": ""A""}","{""output"": ""wrong""}"',
            {"q": "Q"},
            {"answer": "A"},
        ),
        (
            "a.csv",
            'status,input,expectedOutput\nACTIVE,"{""country"": ""Peru""}",Lima',
            {"country": "Peru"},
            {"answer": "Lima"},
        ),
        ("a.jsonl", [{"item": {"ticket": "Q", "correct_label": "IT"}}], {"ticket": "Q"}, {"label": "IT"}),
        ("a.jsonl", [{"item": {"question": "Q", "answer": "A"}}], {"question": "Q"}, {"answer": "A"}),
        ("a.jsonl", [{"inputs": {"q": "Q", "ground_truth": "A"}, "outputs": None}], {"q": "Q"}, {"answer": "A"}),
        ("a.csv", "question,gold_answer,expected_intent\nQ,A,pay", {"question": "Q"}, {"answer": "A", "intent": "pay"}),
        (
            "a.jsonl",
            [{"input": [{"role": "system", "content": "Q"}], "target": "A"}],
            {"question": "Q"},
            {"answer": "A"},
        ),
    ],
    ids=range(10),
)
def test_other_shapes(name, content, inputs, expected):
    [case], result = imported(name, content)
    assert (case.inputs, case.expected) == (inputs, expected)
    assert result.metrics


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("assert: [{type: contains-any, value: 'red, green'}]", {"contains_any": ["red", "green"]}),
        (
            """assert: [{type: contains-all, value: '"1,000", "a ""b"" c",d'}]""",
            {"contains": ["1,000", 'a "b" c', "d"]},
        ),
        ("assert: [{type: contains, value: 'a, b'}, {type: equals, value: x, weight: 0}]", {"contains": ["a, b"]}),
        ("assert: [{type: equals, value: x}], options: {transform: output.id}", {}),
        ("assert: [{type: assert-set, assert: [{type: is-refusal}]}]", {"should_abstain": True}),
        ("assert: [{type: assert-set, threshold: 0.5, assert: [{type: contains, value: a}]}]", {}),
        (
            "assert: [{type: 'trajectory:tool-used', value: refund}, "
            "{type: 'trajectory:tool-args-match', value: {name: refund, args: {order: A1, amount: 98}}}]",
            {"trajectory": [REFUND]},
        ),
    ],
    ids=range(7),
)
def test_promptfoo_assertions(test, expected):
    [case], _ = imported("a.yaml", f"- {{vars: {{q: Hi}}, {test}}}")
    assert case.expected == expected


def test_promptfoo_cells():
    rows = [
        'A,"contains-all:""1,000"",in stock"',
        "B,agent-rubric:Is kind",
        "C,trajectory:step-count",
        "D,word-play: on",
    ]
    cases, _ = imported("a.csv", "\n".join(["q,__expected", *rows]))
    assert [case.expected for case in cases] == [
        {"contains": ["1,000", "in stock"]},
        {},
        {},
        {"answer": "word-play: on"},
    ]


def test_a_variable_that_only_an_assertion_reads_is_no_input():
    config = """
    prompts: ["What is the capital of {{ country }}?"]
    defaultTest: {assert: [{type: icontains, value: "{{capital}}"}, {type: icontains, value: "{{country}}"}]}
    tests: [{vars: {country: Peru, capital: Lima}}]
    """
    [case], _ = imported("promptfooconfig.yaml", config)
    assert (case.inputs, case.expected) == ({"country": "Peru"}, {"contains": ["Lima", "Peru"]})


def test_map_reaches_inside_a_column_and_tests_a_value():
    rows = [{"data": {"ask": [word], "gold": "A"}, "type": word} for word in ("plain", "Unanswerable")]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    maps = ["data.ask.0=question", "data.gold=expected.answer", "type=unanswerable=expected.should_abstain"]
    assert CliRunner().invoke(app, ["golden", "import", "a.jsonl", *(f"--map={each}" for each in maps)]).exit_code == 0
    assert [(case.inputs["question"], case.expected) for case in read_golden_set("cases.jsonl").cases] == [
        ("plain", {"answer": "A", "should_abstain": False}),
        ("Unanswerable", {"answer": "A", "should_abstain": True}),
    ]
    with pytest.raises(BadInput, match="no row's type is 'unanswerabel'"):
        imported("a.jsonl", mapping={"type=unanswerabel": "expected.should_abstain"})
    with pytest.raises(BadInput, match=r'no row has data.q. Its data looks like {"ask"'):
        imported("a.jsonl", mapping={"data.q": "inputs.question"})


def test_a_mapped_inner_field_leaves_the_inputs():
    rows = [{"item": {"text": "Q", "team": "IT"}}]
    [case], _ = imported("a.jsonl", rows, mapping={"item.team": "expected.lane"})
    assert (case.inputs, case.expected) == ({"text": "Q"}, {"lane": "IT"})


@pytest.mark.parametrize(
    ("name", "content", "shown"),
    [
        ("a.jsonl", [{"prompt_text": "Q", "best": "A"}], 'Line 1 is: {"prompt_text":"Q","best":"A"}'),
        ("a.csv", "question,model_reply_v2\nQ,A", "whether model_reply_v2 holds the right answers"),
        ("a.json", '{"evalId": "e", "results": {}}', "Its keys are: evalId, results"),
    ],
)
def test_a_file_that_is_not_understood_is_shown(name, content, shown):
    with pytest.raises(BadInput, match=shown):
        imported(name, content)
    assert not Path("cases.jsonl").exists()


def test_the_context_beside_an_answer_is_the_outputs():
    [case], result = imported("a.csv", "question,context,answer\nQ,a | b,A", outputs="outputs.jsonl")
    assert (case.expected, outputs()[0]["contexts"], result.metrics) == ({}, ["a | b"], [{"scorer": "ragas"}])


def test_messages_beside_a_question_are_the_outputs():
    messages = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]
    [case], _ = imported("a.jsonl", [{"question": "Q", "messages": messages}], outputs="outputs.jsonl")
    assert (case.inputs, case.conversation, outputs()[0]["messages"]) == ({"question": "Q"}, None, messages)


@pytest.mark.slow
def test_the_recorders_log_is_scored_as_printed():
    recorder = Recorder("traffic")
    first = recorder.record(QUESTION, answer=CONTEXT, contexts=[CONTEXT], abstained=False, latency=1.5, cost=0.02)
    Recorder("traffic").record(QUESTION, id=first, feedback="up")
    printed_config("traffic", "--outputs", "outputs.jsonl", target={"recorded": "outputs.jsonl"})
    [case], [output] = read_golden_set("cases.jsonl").cases, outputs()
    assert (case.inputs, case.labels, output["abstained"]) == ({"question": QUESTION}, {"feedback": "up"}, False)
    scorecard = api.run(".").scorecard
    assert scorecard.metrics["faithfulness"].median == 1
    assert [scorecard.resources[name].median for name in ("latency", "cost")] == [1.5, 0.02]


SHOWN = [
    (0.15, "0%", "15%"),
    (0.125, "0.0%", "12.5%"),
    (2.5, "0", "3"),
    (1234.5, '"$"#,##0.00', "$1,234.50"),
    (-1234.5, "#,##0.00;[Red](#,##0.00)", "(1,234.50)"),
    (12.5, "0.00\\ [$€-407]", "12.50 €"),
    (30, '0" days"', "30 days"),
    (7, "000", "007"),
    (12345, "0.00E+00", "1.23E+04"),
    (time(9, 30), "h:mm", "9:30"),
    (time(21, 5), "h:mm AM/PM", "9:05 PM"),
    (timedelta(hours=36, minutes=5), "[h]:mm", "36:05"),
    (date(2026, 3, 1), "d mmmm yyyy", "1 March 2026"),
    (datetime(2026, 3, 1, 9, 5), "dd/mm/yyyy hh:mm", "01/03/2026 09:05"),  # noqa: DTZ001
]


def formatted_workbook(path, header=("question", "answer", "inputs.same")):
    """Each value of `SHOWN` in both of the last two columns."""
    book = openpyxl.Workbook()
    book.active.append(header)
    for line, (value, number_format, _) in enumerate(SHOWN, 2):
        book.active.append([f"Q{line}", value, value])
        for column in (2, 3):
            book.active.cell(line, column).number_format = number_format
    book.save(path)


def test_an_expected_text_is_what_the_sheet_shows():
    formatted_workbook("a.xlsx")
    cases = read_golden_set("a.xlsx").cases
    assert [case.expected["answer"] for case in cases] == [shown for *_, shown in SHOWN]
    assert [cases[row].inputs["same"] for row in (0, 12)] == ["0.15", "2026-03-01"]
    edit_golden_set("a.xlsx", None, lambda cases: cases[:-1])
    assert openpyxl.load_workbook("a.xlsx").active["B2"].value == 0.15
    formatted_workbook("b.xlsx", ("question", "ground_truth", "notes"))
    assert [case.expected["answer"] for case in imported("b.xlsx")[0]] == [shown for *_, shown in SHOWN]


@pytest.mark.parametrize("number_format", ["General", "@", "# ?/?", "[>100]0.0;0", "000-0000"])
def test_a_format_that_is_not_followed_keeps_the_value(number_format):
    assert formatted(1.5, number_format) is None


def test_adks_expected_tool_use_is_a_trajectory():
    used = [{"tool_name": "refund", "tool_input": REFUND["arguments"]}]
    rows = [
        {"query": "Refund A1", "expected_tool_use": used, "reference": "Done."},
        {"query": "Hi", "expected_tool_use": []},
    ]
    cases, _ = imported("shop.test.json", json.dumps(rows))
    assert [case.expected for case in cases] == [{"trajectory": [REFUND], "answer": "Done."}, {"trajectory": []}]
