"""Every page, report and table of a run shows that run's own verdict, and one figure for each metric."""

import re
from html import unescape
from xml.etree import ElementTree

import pytest
from fastapi.testclient import TestClient

from eco_eval import api
from eco_eval.web.app import create_app
from eco_eval.web.workspace import Workspace
from eco_eval_tests.toy import cases

PAGE, API = "/ecosystems/toy", "/api/ecosystems/toy"
METRICS = [
    {"id": name, "field": field, "scorer": "categorical"} for name, field in [("acc", "label"), ("safe", "other")]
]


@pytest.fixture
def client(toy):
    toy.set_cases(cases(20)).configure("evaluation", metrics=METRICS, thresholds={"acc": 0.7, "safe": 0.8})
    with TestClient(create_app(Workspace(toy.folder.parent, "", "")), "http://localhost") as client:
        yield client


def words(html):
    return " ".join(unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", "", html)).split())


def everywhere(toy, client, evaluation):
    """The text of each page and report of one run."""
    query = {"evaluation": evaluation}
    return [
        words(client.get(PAGE, params=query).text),
        words(client.get(f"{API}/report", params=query).text),
        *(client.get(f"{API}/report", params=query | {"format": each}).text for each in ("markdown", "junit")),
        client.get(API, params=query).json()["headline"],
        client.get(f"{API}/runs/_eval/cases", params=query).json()["headline"],
        api.report(toy.folder, format="markdown", run=evaluation),
        api.cases(toy.folder, run=evaluation).headline,
    ]


def failures(junit):
    return [each.get("name") for each in ElementTree.fromstring(junit).iter("testcase") if each.findall("failure")]


def test_a_refused_run_stays_refused_beside_a_candidate_that_may_ship(toy, client):
    refused = toy.serve(upto=20, other=10).evaluate().scorecard
    assert toy.serve(upto=18).evaluate().gate.allow_deploy
    toy.configure("evaluation", thresholds={"acc": 0.7, "safe": 0.1})
    for text in everywhere(toy, client, refused.evaluation):
        assert "Blocked: safe is 0.500" in text and "May ship" not in text
    junit = client.get(f"{API}/report", params={"evaluation": refused.evaluation, "format": "junit"})
    assert (
        failures(junit.text)[:2] == ["may ship", "safe"] and refused.candidate in junit.headers["content-disposition"]
    )
    assert failures(client.get(f"{API}/report?format=junit").text) == []
    assert "Blocked" in client.get(f"{PAGE}/cases", params={"evaluation": refused.evaluation}).text


def test_the_tables_of_runs_have_each_verdict_and_lead_with_the_metric_that_decided(toy, client):
    toy.serve(upto=20, other=10).evaluate()
    toy.serve(upto=18).evaluate()
    lines, page = api.runs(toy.folder), words(client.get(f"{PAGE}/runs").text.replace("</th>", " "))
    assert [(each.verdict, [*each.scores]) for each in lines] == [(v, ["safe", "acc"]) for v in ("May ship", "Blocked")]
    assert [each["verdict"] for each in client.get(f"{API}/runs").json()] == ["May ship", "Blocked"]
    assert re.search("Verdict .* safe acc .*Run 2 .*May ship.*Run 1 .*Blocked", page)
    report = api.report(toy.folder, format="markdown", run=lines[1].evaluation)
    assert report.index("| safe |") < report.index("| acc |")


def test_a_run_that_its_smoke_gate_stopped_is_listed_with_its_verdict(toy, client):
    toy.evaluate()
    toy.configure("evaluation", smoke_set="smoke.jsonl").serve(upto=20, smoke="no").evaluate()
    assert re.search("Run 2 .*Blocked.*smoke gate failed.*Run 1 ", words(client.get(f"{PAGE}/runs").text))


def test_an_earlier_yes_never_answers_for_the_system_as_it_is_now(toy, client):
    passed = toy.serve(upto=18).evaluate().scorecard
    toy.serve(upto=5)
    page = client.get(PAGE).text
    assert "0.900" in page and "May ship" not in page and "does not go by these figures" in page
    for link in re.findall(r'<a download href="([^"]+)"', page):
        assert "May ship" not in client.get(unescape(link)).text
    for text in everywhere(toy, client, passed.evaluation)[:4]:
        assert "May ship" in text and "The gate does not go by it now" in text


def test_the_current_run_shows_todays_answer_and_tells_what_it_got(toy, client):
    run = toy.serve(upto=18).evaluate().scorecard.evaluation
    toy.configure("evaluation", thresholds={"acc": 0.95})
    for text in everywhere(toy, client, run)[:4]:
        assert text.index("Blocked: acc is 0.900") < text.index("When the run ended, it was: May ship")


def test_a_refusal_against_a_baseline_is_reported_without_naming_it_again(toy, client, tmp_path):
    toy.set_cases(cases(60)).serve(upto=60).evaluate()
    api.baseline(toy.folder, tmp_path / "main.json")
    assert not api.run(toy.serve(upto=45).folder, baseline=tmp_path / "main.json").gate.allow_deploy
    assert api.gate(toy.folder).gate.allow_deploy
    assert "Blocked: acc regressed against the baseline" in api.report(toy.folder, format="markdown")
    assert failures(api.report(toy.folder, format="junit"))[:2] == ["may ship", "acc"]


def test_a_metric_has_one_figure_where_its_median_and_its_mean_differ(toy, client):
    card = toy.serve(upto=18, flaky={str(n): [2] for n in range(3)}).evaluate().scorecard
    assert (card.metrics["acc"].median, card.metrics["acc"].mean) == (0.9, pytest.approx(0.85))
    for text in [*everywhere(toy, client, card.evaluation), words(client.get(f"{PAGE}/runs").text)]:
        assert "0.850" in text and "0.900" not in text


def test_one_filter_serves_the_terminal_pages_reports_and_the_api(toy, client):
    toy.serve(upto=15).evaluate()
    where, names = "acc < 1 and language = de", ["c015", "c017", "c019"]
    assert [each.name for each in api.cases(toy.folder, where=where).cases] == names
    texts = [client.get(path, params={"where": where}).text for path in (f"{PAGE}/cases", f"{API}/runs/_eval/cases")]
    texts += [api.report(toy.folder, format=each, where=where) for each in ("csv", "junit")]
    texts += [api.report(toy.folder, format="markdown", where=where).split("fit the filter")[1].split("Evidence")[0]]
    texts += [api.report(toy.folder, where=where).split("Cases that fit")[1]]
    golden = {"where": "inputs.n >= 15 and language = de"}
    texts += [client.get(f"{root}/golden", params=golden).text for root in (PAGE, API)]
    for text in texts:
        assert sorted(set(re.findall(r"\bc0\d\d\b", text))) == names
    slip = client.get(f"{PAGE}/cases", params={"where": "accc < 1"})
    assert slip.status_code == 422 and "Did you mean acc" in slip.text and 'value="accc &lt; 1"' in slip.text
    assert client.get(f"{API}/runs/_eval/cases", params={"where": "accc < 1"}).status_code == 422
