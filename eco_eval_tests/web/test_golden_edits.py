"""What stands between an expert's edit and the golden set's file."""

import re

import pytest

from eco_eval.golden.case import Case
from eco_eval.messages import IN_THE_TERMINAL
from eco_eval.monitoring.proposals import propose
from eco_eval.monitoring.records import Proposal
from eco_eval.web.rendering import ON_THE_PAGE
from eco_eval_tests.toy import cases


def test_a_generated_case_is_shown_with_its_quote_as_text(client, store):
    expected = {"answer": "75 euros", "contexts": ["A <b>service</b> costs 75 euros."]}
    case = Case("generated-1", {"question": "How much?"}, expected, {"documents": ["workshop.md"]})
    propose(store, "toy", [Proposal("1", "How much?", None, None, ["model-written"], {}, generated=case)])
    page = client.get("/ecosystems/toy/golden/proposed").text
    assert "Quoted from workshop.md" in page and "“A &lt;b&gt;service&lt;/b&gt; costs 75 euros.”" in page
    assert "The system answered" not in page and "data-expects" not in page


GOLDEN, FROM_THE_PAGE = "/api/ecosystems/toy/golden", {"X-Eco-Eval-Page": "1"}
FOR_PROGRAMMERS = re.compile(r"eco-eval|--[a-z]|JSON|[`{\[]")


def add(client, case, headers=None, **more):
    edit = {"case_versions": {}, "add": [{"name": "new", **case}], **more}
    return client.patch(GOLDEN, json=edit, headers=headers)


def test_a_likely_slip_is_saved_only_once_it_is_confirmed(toy, client):
    toy.set_cases([*cases(6), {"name": "no", "inputs": {"n": 6}, "expected": {"label": "no"}}])
    slips = {
        "Did you mean yes?": {"inputs": {"n": 9}, "expected": {"label": "yess"}},
        "'c001' asks the same": {"inputs": {"n": 1}, "expected": {"label": "no"}},
        "the other cases have a number": {"inputs": {"n": "9"}, "expected": {"label": "yes"}},
        "its inputs lack n": {"inputs": {"m": 9}, "expected": {"label": "yes"}},
    }
    for doubt, case in slips.items():
        answer = add(client, case).json()
        assert answer["doubted"] and doubt in answer["detail"]
    uploaded = client.post(f"{GOLDEN}/upload", files={"file": ("more.csv", b"N,Label\n9,yes\n1,no\n")}).json()
    assert uploaded["doubted"] and uploaded["detail"].startswith("more.csv, row 3: the case 'c001' asks the same")
    assert add(client, case, despite_doubts=True).json()["cases"] == 8
    assert not add(client, case, despite_doubts=True).json()["doubted"]


def test_a_page_is_never_told_to_type_json_a_flag_or_a_command(toy, client):
    assert not any(map(FOR_PROGRAMMERS.search, ON_THE_PAGE.values())) and ON_THE_PAGE.keys() <= IN_THE_TERMINAL.keys()
    for case in ({"inputs": {"n": 200}}, {"conversation": {"persona": "Ann"}}, {"conversation": {"turns": [{}]}}):
        assert FOR_PROGRAMMERS.search(add(client, case).json()["detail"])
        assert not FOR_PROGRAMMERS.search(add(client, case, FROM_THE_PAGE).json()["detail"])
    for table in (b"", b"Frage\nHi\n", b'question,history\nHi,"a, b"\n'):
        answer = client.post(f"{GOLDEN}/upload", files={"file": ("more.csv", table)}, headers=FROM_THE_PAGE)
        assert not FOR_PROGRAMMERS.search(answer.json()["detail"])
    for section in ("", "/cases", "/label", "/releases", "/golden/proposed"):
        assert "eco-eval" not in client.get(f"/ecosystems/toy{section}").text


@pytest.mark.parametrize("name", ["set.json", "set.yaml", "set.csv", "set.xlsx", "set.jsonl.gz"])
def test_a_version_is_restored_over_a_broken_file_of_any_format(toy, client, name):
    version = add(client, cases(4)[3] | {"name": "new", "inputs": {"n": 200}}).json()["version"]
    toy.write(name, "{broken").configure("evaluation", golden_set=name)
    assert client.post(f"{GOLDEN}/restore", json={"version": version, "base_version": version}).status_code == 409
    assert client.post(f"{GOLDEN}/restore", json={"version": version, "base_version": "damaged"}).is_success
    assert toy.plan.golden.version == version
