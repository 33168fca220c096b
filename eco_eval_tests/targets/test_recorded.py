import json

import pytest

from eco_eval import api
from eco_eval.errors import BadInput

OUTPUT = {"answer": "yes", "contexts": ["a | b", "c"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("out.jsonl", [{"name": "c0", "output": OUTPUT}]),
        ("out.jsonl", [{"case": "c0", "expected": {"answer": "no"}, **OUTPUT}]),
        ("out.jsonl", [{"name": " c0\xa0", **OUTPUT}]),
        ("out.jsonl", [{"inputs": {"question": "Hi?"}, **OUTPUT}]),
        ("out.jsonl", [{"id": "request-17", "query": "Hi?", **OUTPUT}]),
        ("out.csv", "\ufeffName;Answer;Contexts\r\nc0;yes;['a | b', 'c']\r\n"),
    ],
)
def test_a_row_finds_its_case(call, name, content):
    assert call({"recorded": name}, files={name: content})[0].output == OUTPUT


def test_a_cases_rows_are_its_replicates_and_reuse_is_noted(call):
    files = {"out.jsonl": [{"name": "c0", "replicate": n, "answer": str(n), "latency": n} for n in (2, 1)]}
    outputs = call({"recorded": "out.jsonl"}, files=files, replicates=2)
    assert [(output.output["answer"], output.latency) for output in outputs] == [("1", 1), ("2", 2)]
    assert not call.reused
    call({"recorded": "out.jsonl"}, files=files, replicates=3)
    assert call.reused == 1


def test_a_missing_failed_or_stale_row_is_an_error(call):
    rows = [{"name": "c1", "error": "crashed"}, {"name": "c2", "question": "Old?", "answer": "yes"}]
    outputs = call({"recorded": "out.jsonl"}, [{"question": q} for q in "abc"], files={"out.jsonl": rows})
    assert [output.error for output in outputs] == [
        "out.jsonl has no output for this case",
        "crashed",
        "its output was recorded for other inputs. Record it again",
    ]


def test_other_outputs_make_a_new_candidate(system):
    files = ({"out.jsonl": [{"name": "c0", "answer": text}]} for text in "ab")
    assert len({api.check(system({"recorded": "out.jsonl"}, files=each)).candidate for each in files}) == 2


@pytest.mark.parametrize(("rows", "fault"), [([{"answer": "a"}], "out.jsonl:1: does not say which"), ([], "no rows")])
def test_check_names_the_fault(system, rows, fault):
    with pytest.raises(BadInput, match=fault):
        api.check(system({"recorded": "out.jsonl"}, files={"out.jsonl": rows}))


@pytest.mark.parametrize("replicates", [3, "auto"])
def test_bad_rows_past_the_replicates_cannot_go_unread(toy, replicates):
    rows = [{"name": f"c{n:03d}", "label": "yes" if row < 3 else "no"} for n in range(100) for row in range(7)]
    toy.write("out.jsonl", "\n".join(map(json.dumps, rows))).configure(None, target={"recorded": "out.jsonl"})
    toy.configure("evaluation", smoke_set=None, replicates=replicates)
    with pytest.raises(BadInput, match=r"7 rows for case .* read only 3\. Set evaluation.replicates to 7"):
        toy.evaluate()
    assert not api.gate(toy.folder).gate.allow_deploy
    assert toy.evaluate(max_cases=5).scorecard.preview
    decision = toy.configure("evaluation", replicates=7).evaluate()
    assert decision.scorecard.metrics["acc"].mean == pytest.approx(3 / 7) and not decision.gate.allow_deploy
