"""Spreadsheets that LibreOffice has saved. Its own CSV export says what each cell shows."""

import csv
import shutil
import subprocess
from pathlib import Path

import msgspec
import openpyxl
import pytest

from eco_eval.golden.read import read_golden_set
from eco_eval.golden.write import edit_golden_set
from eco_eval_tests.golden.test_import_tools import SHOWN, formatted_workbook

AS_SHOWN = "csv:Text - txt - csv (StarCalc):59,34,76,1,,1033,false,true,true"
"""Semicolons, double quotes, UTF-8, US English, and each cell as it is shown."""


@pytest.fixture(scope="module")
def save_as(tmp_path_factory):
    assert shutil.which("soffice"), "Install LibreOffice Calc, such as with `apt-get install libreoffice-calc`."
    profile = f"-env:UserInstallation={tmp_path_factory.mktemp('profile').as_uri()}"

    def save(file, kind):
        command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", "saved", file]
        subprocess.run(command, check=True, capture_output=True, timeout=300)
        return f"saved/{Path(file).stem}.{kind.partition(':')[0]}"

    return save


def answers(file):
    return [case.expected["answer"] for case in read_golden_set(file).cases]


def test_expected_texts_are_what_libreoffice_shows(save_as):
    formatted_workbook("cases.xlsx")
    with open(as_csv := save_as("cases.xlsx", AS_SHOWN), encoding="utf-8") as file:
        shown = [row["answer"] for row in csv.DictReader(file, delimiter=";")]
    assert shown == [text for *_, text in SHOWN]
    assert answers(save_as("cases.xlsx", "xlsx")) == answers(as_csv) == shown


def test_formulas_are_read_and_an_edit_survives_another_save(save_as):
    book = openpyxl.Workbook()
    for row in (
        ["Refund cases"],
        [],
        ["Name", "Question", "Answer", "Should abstain"],
        ["007", "Wie groß?\nZweite Zeile", '=10*3&" days"', False],
        ["b", "退货?", '=""', "=1=1"],
    ):
        book.active.append(row)
    book.save("cases.xlsx")
    first, second = read_golden_set(saved := save_as("cases.xlsx", "xlsx")).cases
    assert (first.name, first.inputs["question"]) == ("007", "Wie groß?\nZweite Zeile")
    assert (first.expected, second.expected) == (
        {"answer": "30 days", "should_abstain": False},
        {"should_abstain": True},
    )

    plain = save_as(saved, AS_SHOWN)
    assert read_golden_set(plain).cases == [first, second]
    shutil.copy(save_as_values(saved), "edited.xlsx")
    added = msgspec.structs.replace(first, name="c", expected={"answer": "=1+1"})
    edited = edit_golden_set("edited.xlsx", None, lambda cases: [*cases, added])
    assert read_golden_set(save_as("edited.xlsx", "xlsx")).version == edited.version


def save_as_values(file):
    """A workbook with formulas is not edited, since their results would be lost."""
    openpyxl.load_workbook(file, data_only=True).save("values.xlsx")
    return "values.xlsx"
