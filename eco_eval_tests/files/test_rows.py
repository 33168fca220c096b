import gzip
import io
import os
from datetime import date
from pathlib import Path

import openpyxl
import pytest

from eco_eval.errors import BadInput
from eco_eval.files import documents
from eco_eval.files import rows as reader
from eco_eval.files.location import list_location, read_location, write_location
from eco_eval.files.rows import parse_rows, read_rows
from eco_eval_tests.fakes.s3 import bucket, s3_endpoint  # noqa: F401
from eco_eval_tests.fakes.workbook import workbook

COLUMNS = ["query", "retrieval_score"]
ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


def rows_of(content, name):
    return list(parse_rows(content.encode() if isinstance(content, str) else content, name, COLUMNS))


@pytest.mark.parametrize(
    "text",
    [
        "query,retrieval_score,Extra\nNA,007,",
        "QUERY, Retrieval Score\r\nNA, 007\r\n",
        'Export "May"; all, of it\n\nquery;retrieval-score\nNA;007\n;\nquery;retrieval-score',
        "query|retrieval_score\rNA|007\r",
        ",query,retrieval_score\n0,NA,007",
        "Exported by,Ada\nquery,retrieval_score\nNA,007",
    ],
)
def test_finds_the_header_and_the_separator(text):
    assert [row for _, row in rows_of(text, "a.csv")] == [{"query": "NA", "retrieval_score": "007"}]


def test_a_value_that_is_also_a_columns_name_does_not_make_its_row_the_header():
    rows = [row for _, row in rows_of("text,intent\nWhere is it?,query\nHi,greeting", "a.csv")]
    assert rows == [{"text": "Where is it?", "intent": "query"}, {"text": "Hi", "intent": "greeting"}]
    assert rows_of("Exported,2027-01-02\nquery,intent\nHi,greeting", "a.csv")[0][1]["query"] == "Hi"


def test_a_lone_column_is_not_split_on_other_separators():
    assert rows_of("query\na; b | c", "a.csv") == [(2, {"query": "a; b | c"})]


def test_unreadable_rows_are_counted_or_raised_with_the_callers_own():
    content = b'{"query": 1}\n{broken\n\xff\n{"query": "fine"}'
    lenient = parse_rows(content, "a.jsonl", skip_unreadable=True)
    assert ([line for line, _ in lenient], lenient.skipped) == ([1, 4], 2)
    strict = parse_rows(content, "a.jsonl")
    with pytest.raises(BadInput, match=r"(?s)1: mine.*2: not valid JSON.*3: not UTF-8.*4: mine"):
        for line, _ in strict:
            strict.reject(line, "mine")


def test_a_workbook_shows_what_the_sheet_shows():
    book = openpyxl.load_workbook(io.BytesIO(workbook([["query", "day", "flag"], [7, date(2026, 1, 2), True]])))
    book.active["A2"].number_format = "000"
    book.save(out := io.BytesIO())
    assert rows_of(out.getvalue(), "a.xlsx") == [(2, {"query": "007", "day": "2026-01-02", "flag": "true"})]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xls", "", "cannot tell the format"),
        ("a.csv", "query\nGröße".encode("cp1252"), "a.csv:2: not UTF-8"),
        ("a.jsonl", "{}".encode("utf-16"), "a.jsonl:1: not UTF-8"),
        ("a.csv", 'query\n"open\nnext', "a.csv:2: a quote is out of place"),
        ("a.csv", "query,x\nwell, yes,1", "a.csv:2: column 3 has no header"),
        ("a.csv", "query,Query\na,b", "the column query is repeated"),
        ("a.json", "{}\n{}", "rename it to .jsonl"),
        ("a.json", '[\n{"a": NaN}]', "a.json:2: .*NaN"),
        ("a.json", '{"cases": [{}], "cases": []}', "repeated"),
        ("a.json", "[" * 100_000, "nested more than"),
        ("a.yaml", "[" * 100_000, "nested more than"),
        ("a.yaml", ALIAS_BOMB, "aliases repeat"),
        ("a.yaml", "- a: 1\n  a: 2", "a.yaml:2: a is repeated"),
        ("a.yaml", "text", "should be a list"),
        ("a.jsonl.gz", gzip.compress(b"{}\n" * 100)[:-10], "cannot be read to its end"),
        ("a.xlsx", "query\nx", "not an xlsx workbook"),
        ("a.xlsx", workbook([["query"], ["=A1"]]), "A2 is a formula with no result"),
        ("a.xlsx", workbook([["query"], ["#REF!"]]), "A2 holds the error #REF!"),
        ("a.xlsx", workbook([["query"], ["a"]], More=[["query"], ["b"]]), "Sheet, More all hold rows"),
    ],
    ids=range(19),
)
def test_a_fault_names_its_cause(name, content, message):
    with pytest.raises(BadInput, match=message):
        rows_of(content, name)


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.csv.gz"])
def test_the_size_limit_holds_for_what_a_file_unpacks_to(name, monkeypatch):
    monkeypatch.setattr(reader, "MAX_FILE_BYTES", 1000)
    with pytest.raises(BadInput, match="larger than the limit"):
        rows_of(gzip.compress(b"{}\n" * 1000), name)


def test_a_row_over_the_limit_spoils_no_other(monkeypatch):
    monkeypatch.setattr(documents, "MAX_ROW_BYTES", 10)
    rows = parse_rows(b'{"a": "' + b"x" * 50 + b'"}\n{}', "a.jsonl", skip_unreadable=True)
    assert (list(rows), list(map(str, rows.faults))) == ([(2, {})], [f"a.jsonl:1: {documents.ROW_TOO_LARGE}"])


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    return f"{request.getfixturevalue('bucket') if request.param == 's3' else tmp_path}/traffic"


def test_locations_are_written_listed_and_read(folder):
    assert list_location(folder) == {}
    for path in (f"{folder}/day/a.jsonl", f"{folder}/.draft", f"{folder}-old/b.jsonl"):
        write_location(path, b"{}")
    [(file, tag)] = list_location(folder + "/").items()
    assert (file, list_location(file), list(read_rows(file))) == (f"{folder}/day/a.jsonl", {file: tag}, [(1, {})])
    write_location(file, b"{}\n{}")
    assert list_location(folder)[file] != tag
    with pytest.raises(BadInput, match="larger than the limit"):
        read_location(file, 2)
    with pytest.raises(BadInput, match=r"(?i)absent.jsonl: no such"):
        list(read_rows(f"{folder}/absent.jsonl"))


def test_writing_keeps_a_files_permissions_and_links():
    Path("real").touch(0o600)
    os.symlink("real", "link")
    write_location("link", b"new")
    assert (Path("real").read_bytes(), Path("real").stat().st_mode & 0o777) == (b"new", 0o600)
