import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from eco_eval.errors import BadInput
from eco_eval.golden import read
from eco_eval.golden.case import Case, GoldenSet
from eco_eval.golden.read import parse_golden_set
from eco_eval_tests.fakes.workbook import workbook

ROWS = [
    {
        "name": "007",
        "inputs": {"question": "42", "amount": 12.5, "code": "007"},
        "expected": {"answer": "35", "should_abstain": False, "trajectory": ["find", "pay"]},
        "labels": {"language": "NA"},
    },
    {
        "name": "b",
        "inputs": {"question": 'Größe,\n"bitte"', "amount": 3, "code": "123"},
        "expected": {"should_abstain": True},
        "labels": {"language": "no"},
    },
]
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)
HEADER = (
    "name,inputs.question,inputs.amount,inputs.code,"
    "expected.answer,expected.should_abstain,expected.trajectory,labels.language"
)
BODY = '007,42,12.5,007,35,false,"[""find"", ""pay""]",NA\nb,"Größe,\n""bitte""",3,123,,true,,no\n'
PLAIN = ["ID", "Question", "Inputs.Amount", "INPUTS.CODE", "Answer", "Should abstain", "Trajectory", " Language "]
YAML = """
- name: 007
  inputs: {question: "42", amount: 12.5, code: 007}
  expected: {answer: "35", should_abstain: no, trajectory: [find, pay]}
  labels: {language: NA}
- name: b
  inputs: {question: "Größe,\\n\\"bitte\\"", amount: 3, code: "123"}
  expected: {should_abstain: yes}
  labels: {language: no}
"""
SAVED = {
    "clean.jsonl": JSONL,
    "windows.JSONL": "\ufeff\r\n" + JSONL.replace("\n", "\r\n\r\n"),
    "zipped.jsonl.gz": gzip.compress(JSONL.encode()),
    "list.json": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"owner": "us", "cases": ROWS}),
    "typed.yaml": YAML,
    "clean.csv": f"{HEADER}\n{BODY}",
    "titled.csv": f"\ufeffOur cases, v2\n,,,\n{HEADER},\n\n{BODY},,,\n".replace("\n", "\r\n"),
    "german.csv": "sep=;\n"
    + ";".join(PLAIN)
    + '\n007;42;12,5;007;35;No;find|pay;NA\nb;"Größe,\n""bitte""";3;123;;TRUE;;no',
    "tabs.tsv": "\t".join(PLAIN)
    + '\n007\t42\t12.5\t007\t35\t0\t[\'find\' \'pay\']\tNA\nb\t"Größe,\n""bitte"""\t3\t123\t\t1\t\tno',
    "book.xlsx": workbook(
        [["Read me"]],
        Cases=[
            ["Our cases"],
            [],
            PLAIN,
            ["007", 42, 12.5, "007", 35, False, "find, pay", "NA"],
            ["b", 'Größe,\n"bitte"', 3, 123, None, True, None, "no"],
        ],
    ),
}


def parse(content, name, types=None):
    return parse_golden_set(content.encode() if isinstance(content, str) else content, name, types)


def faults(content, name, types=None):
    with pytest.raises(BadInput) as raised:
        parse(content, name, types)
    return raised.value.faults


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_same_cases_and_version(name):
    clean, golden = GoldenSet([Case(**row) for row in ROWS]), parse(SAVED[name], name)
    assert (golden.cases, golden.version) == (clean.cases, clean.version)


@pytest.mark.parametrize(("name", "lines"), [("windows.JSONL", [2, 4]), ("list.json", [2, 21]), ("titled.csv", [5, 6])])
def test_cases_know_their_lines(name, lines):
    assert parse(SAVED[name], name).lines == lines


def test_declared_inputs_type_a_tables_cells():
    types = {"zip": "string", "price": "number", "vip": "boolean", "tags": "list", "applicant": "object"}
    [case] = parse("Zip,price,VIP,tags,applicant\n12345,12.50,yes,one,{'age': 30}", "c.csv", types).cases
    assert case.inputs == {"zip": "12345", "price": 12.5, "vip": True, "tags": ["one"], "applicant": {"age": 30}}


def test_undeclared_cells_stay_as_typed_unless_nothing_would_be_lost():
    header = "inputs.a,inputs.b,inputs.c,inputs.d,inputs.user.firstName,inputs.f"
    [case] = parse(f"{header}\n1.10,+44,yes,[draft] note,'Tis,12345678901234567890", "c.csv").cases
    assert list(case.inputs.values()) == ["1.10", "+44", "yes", "[draft] note", "1234567890" * 2, {"firstName": "'Tis"}]


def test_a_column_of_remarks_is_a_label():
    assert parse("question,Remarks\nQ,checked", "c.csv").cases[0].labels == {"notes": "checked"}


def test_unnamed_cases_keep_their_names_when_rows_are_sorted():
    assert parse("question\nA\nB", "c.csv").version == parse("question\nB\nA", "c.csv").version


def test_all_faults_come_together_with_their_lines():
    lines = {
        '{"name": "a", "inputs": {}}': None,
        '{"name": "a", "inputs": {"q": 1}}': "'a' is repeated (first on line 1)",
        '{"name": "b", "inputs": {}, "expect": {}}': "Did you mean expected?",
        '{"name": "c", "inputs": {"q": 1, "q": 2}}': 'the key "q" is repeated',
        '{"name": "d", "inputs": {"q": NaN}}': "NaN and Infinity are not values",
        '{"name": "e", "inputs": {"q": 1e999}}': "not finite",
        '{"name": "f", "inputs": "text"}': "needs inputs to be a group of fields",
        '{"name": " ", "inputs": {}}': "needs a name",
        '{"name": "g", "inputs": {}, "expected": {"should_abstain": "maybe"}}': "not true or false",
        '{"name": "h", "inputs": {"q": ' + "[" * 70 + "]" * 70 + "}}": "nested more than 64",
        "[" * 100_000: "nested more than 64",
        "[]": "should be a group of fields",
        '{"name": "cut off': "not valid JSON",
    }
    found = faults("\n".join(lines), "c.jsonl")
    for number, (fault, wanted) in enumerate(zip(found, list(lines.values())[1:], strict=True), 2):
        assert fault.startswith(f"c.jsonl:{number}: ") and wanted in fault


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.jsonl", " \n", "has no cases"),
        ("c.csv", "", "has no cases"),
        ("c.csv", "name,question\n", "has no cases"),
        ("c.csv", "name,qestion\na,b", "c.csv:1: unknown column 'qestion'. Did you mean question?"),
        ("c.csv", "question,answer,expected.answer\nq,a,b", "both fill expected.answer"),
        ("c.csv", "name,question\na,b\nTotal: 1", "c.csv:3: the row has no inputs"),
        ("c.csv", "name,question,\na,well,yes", "c.csv:2: column 3 has no header"),
        ("c.csv", "name;inputs.amount\na;1.234", "c.csv:2: inputs.amount: '1.234' could be 1234 or 1.234"),
        ("c.csv", "question;expected.limit\na;12.000\nb;0,5", "c.csv:2: expected.limit: '12.000' could be 12000"),
        ("c.csv", "name,inputs.amount\na,1\nb,2\nTotal,3", "c.csv:4: this looks like a row of totals"),
        ("c.jsonl", "[\n{}\n]", "rename a file that is one list to .json"),
        ("c.jsonl", "```json\n{}", "Markdown fences"),
        ("c.jsonl", "{}\r{}", "bare carriage return"),
        ("c.yaml", "- name: a\n\tinputs: {}", "not tabs"),
        ("c.yaml", "- name:\u00a0a\n  inputs: {}", "no-break space"),
        ("c.yaml", "- name: a\n---\n- name: b", "one document"),
        ("c.yaml", "- name: !!bool a", "does not fit its type"),
        ("c.csv", "inputs" + ".a" * 70 + "\n1", "nested more than 64"),
        ("c.csv", "question,history\nq,['\\ud800']", "cannot be read"),
        ("c.csv", "question,history\nq,a|b", "one item or several"),
        ("c.csv", "inputs.a,inputs.a.b\n1,2", "another column fills"),
        ("c.yaml", "- name: a\n  inputs: {q: !!binary aGk=}", "c.yaml:1: holds a bytes"),
    ],
)
def test_a_fault_names_its_cause(name, content, message):
    assert message in faults(content, name)[0]


def test_the_number_of_cases_is_limited(monkeypatch):
    monkeypatch.setattr(read, "MAX_CASES", 1)
    assert "limit of 1 cases" in faults(JSONL, "c.jsonl")[0]


def test_reading_text_imports_nothing_heavy():
    Path("c.csv").write_text(SAVED["clean.csv"])
    script = "import sys; from eco_eval.golden.read import *; read_golden_set('c.csv'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "numpy", "openpyxl", "boto3", "botocore", "dateutil"} & set(modules)
