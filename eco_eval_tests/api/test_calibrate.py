import csv
import json
from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval_tests.fakes.llm import llm  # noqa: F401
from eco_eval_tests.fakes.workbook import workbook
from eco_eval_tests.toy import eco_eval

pytestmark = pytest.mark.slow

CONTEXT = "The shop opens at 9 and closes at 17. It is closed on Sunday."
LABELLED = [
    ("The shop opens at 9 and closes at 17.", True),
    ("It is closed on Sunday.", True),
    ("I don't know.", True),
    ("Shoppers cannot get in during the final weekend day.", True),
    ("The shop opens at 8.", False),
    ("Penguins run a bakery upstairs.", False),
]
ROWS = [
    {"id": f"r{n}", "question": "When is it open?", "contexts": [CONTEXT], "answer": answer, "faithful": faithful}
    for n, (answer, faithful) in enumerate(LABELLED)
]


@pytest.fixture
def write(tmp_path):
    def write(rows):
        (path := tmp_path / "labelled.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


def test_the_command_prints_the_figures_and_the_disagreements(write):
    done = eco_eval("calibrate", write(ROWS), "--json", "--min-agreement", 0.9)
    found = json.loads(done.stdout)
    assert (done.returncode, found["rows"], found["balanced_accuracy"], found["f1"]) == (1, 6, 0.875, 0.8)
    assert found["kappa"] == pytest.approx(2 / 3) and found["auc"] >= 0.75
    assert found["intervals"]["balanced_accuracy"][0] < 0.7
    assert [(each["id"], each["people"], each["judge"]) for each in found["disagreements"]] == [("r3", True, False)]
    shown = eco_eval("calibrate", write(ROWS), "--min-agreement", 0.8)
    assert shown.returncode == 0 and "caught 2 of 2" in shown.stdout and "0.875 meets the 0.8" in shown.stdout


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx"])
def test_a_spreadsheet_gives_the_same_result(write, tmp_path, name):
    grid = [["Checked in March"], ["ID", "User input", "Retrieved contexts", "Response", "Faithful"]] + [
        [row["id"], row["question"], repr(row["contexts"]) if n % 2 else CONTEXT, row["answer"], label]
        for n, (row, label) in enumerate(zip(ROWS, ["TRUE", "yes", 1, "Y ", "FALSE", 0], strict=True))
    ]
    if name.endswith("xlsx"):
        (tmp_path / name).write_bytes(workbook(grid))
    else:
        with open(tmp_path / name, "w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter=";").writerows(grid)
    assert api.calibrate(tmp_path / name) == api.calibrate(write(ROWS))


def test_every_fault_is_reported_with_its_line(write):
    rows = [ROWS[0] | {"faithful": "maybe"}, ROWS[1], ROWS[2] | {"contexts": None}, ROWS[4] | {"answer": ""}]
    with pytest.raises(BadInput) as raised:
        api.calibrate(write(rows))
    assert [fault.partition("jsonl:")[2].split(".")[0] for fault in raised.value.faults] == [
        "1: faithful: 'maybe' is not true or false",
        "3: contexts is missing",
        "4: answer is missing",
    ]


@pytest.mark.parametrize(("rows", "problem"), [([], "no rows"), (ROWS[:3], "every row has faithful: true")])
def test_it_needs_both_labels(write, rows, problem):
    with pytest.raises(BadInput, match=problem):
        api.calibrate(write(rows))


def test_a_language_that_the_judge_cannot_read_is_not_measured(write):
    finnish = [row | {"answer": "Kauppa avataan joka päivä kello yhdeksältä aamulla.", "lang": "fi"} for row in ROWS]
    found = api.calibrate(write([row | {"lang": "en"} for row in ROWS] + finnish))
    assert {code: each.balanced_accuracy for code, each in found.languages.items()} == {"en": 0.875, "fi": None}
    assert (found.errors, found.exit_code) == (6, 3) and "Finnish" in next(iter(found.error_reasons))


def test_an_llm_judge_is_measured_once_and_its_failures_are_no_verdicts(write, llm):  # noqa: F811
    first, again = (api.calibrate(write(ROWS), "fake", base_url=llm.base_url) for _ in range(2))
    assert (first.balanced_accuracy, first.auc, first.usage.calls) == (0.875, 0.875, 5)
    assert (again.usage.calls, again.usage.cached) == (0, 5)
    llm.reply = lambda body: "I can't help with that."
    failed = api.calibrate(write(ROWS), "other", base_url=llm.base_url)
    assert (failed.balanced_accuracy, failed.errors, failed.exit_code) == (None, 5, 3)


def test_an_ecosystems_key_is_not_sent_to_another_endpoint(write, llm, lay_out, monkeypatch, closed_port):  # noqa: F811
    monkeypatch.setenv("JUDGE_KEY", "secret-of-the-first-endpoint")
    judge = {"model": "fake", "base_url": f"http://127.0.0.1:{closed_port}/v1", "api_key_env": "JUDGE_KEY"}
    evaluation = {"golden_set": "cases.jsonl", "judge": judge, "metrics": [{"id": "ragas", "scorer": "ragas"}]}
    folder = lay_out({"name": "shop", "target": {"python": "app:f"}, "evaluation": evaluation})
    assert api.calibrate(write(ROWS), ecosystem=folder, base_url=llm.base_url).judge == "fake"
    assert llm.requests and not any("secret" in str(request.headers) for request in llm.requests)


@pytest.mark.parametrize("options", [{"min_agreement": 80}, {"base_url": "not a URL"}])
def test_bad_options_are_refused(write, options):
    with pytest.raises(BadInput):
        api.calibrate(write(ROWS), **options)


def test_the_manuals_example_works(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "labelling.md").read_text("utf-8")
    (path := tmp_path / "labelled.jsonl").write_text(page.partition("```jsonl\n")[2].partition("```")[0])
    assert api.calibrate(path).balanced_accuracy == 1


ANSWERS = [("Wilhelm Röntgen", True), ("The father of X-rays.", True), ("Marie Curie", False), ("", False)]
RATED = [
    {"question": "Who won?", "reference": ["Wilhelm Conrad Röntgen", "W. Röntgen"], "answer": answer, "correct": right}
    for answer, right in ANSWERS
]


def test_rows_with_a_reference_measure_correctness(write, tmp_path):
    found = api.calibrate(write(RATED))
    assert (found.metric, found.balanced_accuracy, found.caught, found.false_alarms) == ("correctness", 0.75, 2, 1)
    assert [fact.status for fact in found.disagreements[0].facts] == ["missing"]
    with open(table := tmp_path / "rated.csv", "w", encoding="utf-8", newline="") as file:
        rows = [[row["question"], row["reference"], row["answer"], row["correct"]] for row in RATED]
        csv.writer(file).writerows([["Question", "Ground truth", "Answer", "Correct"], *rows])
    assert api.calibrate(table).balanced_accuracy == 0.75
    with pytest.raises(BadInput, match=r":2: reference is missing"):
        api.calibrate(write([RATED[0], RATED[2] | {"reference": ""}]))


def test_a_file_with_both_kinds_of_label_measures_the_one_asked_for(write):
    both = write([rated | {"contexts": [CONTEXT], "faithful": not rated["correct"]} for rated in RATED[:3]])
    assert [api.calibrate(both, metric=metric).metric for metric in (None, "correctness")] == [
        "faithfulness",
        "correctness",
    ]
