import csv
import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from eco_eval.errors import BadInput, Conflict
from eco_eval.files.location import read_location, write_location
from eco_eval.golden.case import Case, GoldenSet
from eco_eval.golden.read import read_golden_set
from eco_eval.golden.write import edit_golden_set
from eco_eval_tests.fakes.s3 import bucket, s3_endpoint  # noqa: F401
from eco_eval_tests.fakes.workbook import workbook

FIRST = {"name": "a", "inputs": {"question": "Hi", "n": 5}}
FILES = {
    "c.jsonl": json.dumps(FIRST).encode(),
    "c.jsonl.gz": gzip.compress(json.dumps(FIRST).encode()),
    "c.json": json.dumps({"cases": [FIRST]}).encode(),
    "c.yaml": b"cases:\n  - name: a\n    inputs: {question: Hi, n: 5}",
    "flow.yaml": json.dumps([FIRST]).encode(),
    "c.csv": b"name,question,inputs.n\na,Hi,5\n",
    "semicolons.csv": b"name;question;inputs.n\r\na;Hi;5\r\n",
    "c.tsv": b"name\tquestion\tinputs.n\na\tHi\t5\n",
    "c.xlsx": workbook([["name", "question", "inputs.n"], ["a", "Hi", 5]]),
}
AWKWARD = [
    "=1+1",
    "'=1",
    "+44",
    "-",
    "@a",
    "007",
    "12",
    "1.234",
    "1,5",
    "true",
    "NA",
    "",
    " a ",
    "[1]",
    "json:1",
    "1e3",
]
AWKWARD += ["a\r\nb", "\x00", "_x000D_", "null", "a;=b", '"', "\u2028", "#N/A", "~"]
text = st.sampled_from(AWKWARD) | st.text(max_size=6)
values = st.recursive(
    text | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(text, inner, max_size=2),
    max_leaves=3,
)
fields = st.dictionaries(st.sampled_from(["question", "n", "answer", "a.b", "language"]), values, max_size=3)


def add(*cases):
    return lambda old: [*old, *cases]


def saved(name, content=None):
    Path(name).write_bytes(FILES[name] if content is None else content)
    return name


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=15, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(fields, fields, fields), min_size=1, max_size=4), st.booleans())
def test_any_cases_read_back_exactly(name, sections, keep_first):
    cases = [Case(**FIRST)] * keep_first + [Case(f"={index}", *parts) for index, parts in enumerate(sections)]
    edit_golden_set(saved(name), None, lambda _: cases)
    assert read_golden_set(name).version == GoldenSet(cases).version


@pytest.mark.parametrize("name", FILES)
def test_awkward_text_and_lists_with_separators_read_back(name):
    cases = [Case(f"c{i}", {"question": t, "n": t}, {"contexts": ["a | b", "c;d"]}) for i, t in enumerate(AWKWARD)]
    edit_golden_set(saved(name), None, add(*cases))
    assert read_golden_set(name).cases == [Case(**FIRST), *cases]


def test_formulas_are_inert():
    case = Case("@name", {"question": '=HYPERLINK("x")'}, {"answer": "+1+1"}, {"note": " -2+3"})
    edit_golden_set(saved("c.csv"), None, add(case))
    cells = list(csv.reader(io.StringIO(Path("c.csv").read_text())))[-1]
    assert cells == ["'@name", '\'=HYPERLINK("x")', "", "'+1+1", "' -2+3"]
    edit_golden_set(saved("c.xlsx"), None, add(case))
    assert "f" not in {cell.data_type for row in openpyxl.load_workbook("c.xlsx").active for cell in row}


def test_a_table_keeps_its_title_spelling_and_line_ends():
    before = "\ufeffOur cases\r\n\r\nQuestion;Should abstain\r\nHi;YES\r\n"
    edit_golden_set(saved("c.csv", before.encode()), None, add(Case("b", {"question": "Yo"})))
    assert (
        Path("c.csv").read_bytes().decode()
        == "\ufeffOur cases\r\n\r\nQuestion;Should abstain;name\r\nHi;YES;\r\nYo;;b\r\n"
    )


def test_yaml_keeps_its_comments_and_other_keys():
    before = "# ours\ncases:\n- name: a  # first\n  inputs: {q: 1}\n- name: b\n  inputs: {q: 2}\n# end\nowner: us\n"
    edit_golden_set(saved("c.yaml", before.encode()), None, lambda old: [old[0], Case("c", {"q": "no"})])
    assert Path("c.yaml").read_text() == before.replace("b\n  inputs: {q: 2}", "c\n  inputs: {q: 'no'}")


def test_a_workbook_keeps_its_other_sheets_and_number_cells():
    saved("c.xlsx", workbook([["name", "inputs.n"], ["gone", 1], ["a", 5]], Notes=[["Ask Ann"]]))
    edit_golden_set("c.xlsx", None, lambda old: [old[1], Case("b", {"n": 6})])
    book = openpyxl.load_workbook("c.xlsx")
    assert [list(sheet.values) for sheet in book] == [[("name", "inputs.n"), ("a", 5), ("b", "6")], [("Ask Ann",)]]


def test_links_hidden_rows_and_formulas_stay_with_their_cases():
    rows = [["name", "question"], ["gone", "One"], ["linked", "Two"], ["hidden", "Three"]]
    book = openpyxl.load_workbook(io.BytesIO(workbook(rows, Notes=[["x"]])))
    sheet = book.worksheets[0]
    sheet["B2"].hyperlink, sheet["B3"].hyperlink = "https://example.com/gone", "https://example.com/two"
    sheet.row_dimensions[4].hidden, book["Notes"]["A1"] = True, f"={sheet.title}!B3"
    book.save("c.xlsx")
    edit_golden_set("c.xlsx", None, lambda old: [replace(old[1], labels={"language": "en"}), old[2]])
    sheet = openpyxl.load_workbook("c.xlsx").worksheets[0]
    assert {cell.value: cell.hyperlink.target for cell in sheet["B"] if cell.hyperlink} == {
        "Two": "https://example.com/two"
    }
    assert [cell.value for cell in sheet["A"] if sheet.row_dimensions[cell.row].hidden] == ["hidden"]
    assert sheet["B3"].value == "Two"


def test_a_renamed_case_keeps_its_place_and_comments():
    before = "- name: a  # first\n  inputs: {q: 1}\n- name: b\n  inputs: {q: 2}\n"
    edit_golden_set(saved("c.yaml", before.encode()), None, lambda old: [replace(old[0], name="z"), old[1]])
    assert Path("c.yaml").read_text() == before.replace("name: a", "name: z")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("c.jsonl", add(Case("a", {})), "'a' is repeated"),
        ("c.jsonl", add(Case("b", {"x": float("nan")})), "not finite"),
        ("c.jsonl", add(Case("b", {"x": "\ud800"})), "not valid Unicode"),
        ("c.jsonl", lambda _: [], "has no cases"),
        ("c.xlsx", add(Case("b", {"question": "x" * 40_000})), "cannot hold this edit"),
    ],
)
def test_a_bad_edit_leaves_the_file_alone(name, change, message):
    with pytest.raises(BadInput, match=message):
        edit_golden_set(saved(name), None, change)
    assert Path(name).read_bytes() == FILES[name]


@pytest.fixture(params=["local", "s3"])
def location(request, tmp_path):
    where = f"{request.getfixturevalue('bucket') if request.param == 's3' else tmp_path}/c.jsonl"
    write_location(where, FILES["c.jsonl"])
    return where


def test_a_stale_edit_is_refused(location):
    base = read_golden_set(location).version
    edited = edit_golden_set(location, base, add(Case("b", {})))
    content = read_location(location, 1000)
    with pytest.raises(Conflict, match=edited.version):
        edit_golden_set(location, base, add(Case("c", {})))
    assert read_location(location, 1000) == content


def test_edits_at_once_all_arrive(location):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda index: edit_golden_set(location, None, add(Case(f"c{index}", {}))), range(6)))
    assert len(read_golden_set(location).cases) == 7
