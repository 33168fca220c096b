import csv
import re
import shutil
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.experiments import records
from eco_eval.experiments.sweep import sweep
from eco_eval.experiments.variants import note_what_was_measured
from eco_eval.monitoring import records as monitoring
from eco_eval.monitoring.history import History, reference_id
from eco_eval.monitoring.proposals import propose
from eco_eval.results.archive import Archive
from eco_eval.store.keys import Key
from eco_eval.store.project import Project
from eco_eval_tests.hostile import MARKUP, NAME, TEXT, make_hostile
from eco_eval_tests.toy import APP, cases

SECTIONS = (
    "",
    "/cases",
    "/runs",
    "/golden",
    "/golden/versions",
    "/golden/case",
    "/golden/proposed",
    "/drift",
    "/sweeps",
    "/routing",
    "/prompts",
    "/releases",
    "/settings",
)
NOW = datetime.now(UTC)


def store_hostile_records(store):
    tripped = monitoring.MonitorResult("confidence_psi", MARKUP, 0.4, 1e-6, True, "drift", detail=TEXT)
    tripped.bins = [monitoring.Bin(None, 0.5, 0.2, 0.6, 0.4)]
    gap = monitoring.Gap([MARKUP], 0.01, 0.2, 40, 0.2, None, [monitoring.Example(TEXT, None)])
    span, history = monitoring.Span(rows=200, unreadable=1, faults=[TEXT]), History(store, "toy")
    for day in (NOW.date() - timedelta(ago) for ago in (2, 1)):
        history.save_drift(day, monitoring.DriftReport("drift", [tripped], NOW, span, span, [TEXT], [gap], day=day))
        history.save_online(monitoring.OnlineDay(day, 200, 20, 3, {MARKUP: monitoring.Trend(0.9, (0.8, 1), 20, 0)}))
    propose(store, "toy", [monitoring.Proposal("p1", TEXT, TEXT, MARKUP, [MARKUP], {date(2026, 12, 1): 2})])
    lanes, confusion = {MARKUP: records.Lane(None, 1, 5, 5)}, {MARKUP: {MARKUP: 5.0}}
    mode = records.Mode(0.9, 0, (0.8, 1), 0.9, 0, 0, 0, 0.1, 0.1, 0, 0, lanes, confusion, {}, {NAME: TEXT})
    store.save(Key.ROUTING("toy"), records.RoutingReport({MARKUP: mode}, MARKUP, TEXT, [], "toy", "", 5, 1, NOW, []))
    lift, attempts = (
        records.Lift(30, 0.5, 0.7, 0.2, None, 0.01, 0.05, 0.1, [NAME], []),
        [records.Attempt(TEXT, "winner")],
    )
    found = records.PromptProposal(
        True, TEXT, "s", "toy", NOW, "prompt", "acc", "", TEXT, f"+{TEXT}", lift, {}, attempts, {}, []
    )
    store.save(Key.PROMPT_PROPOSAL("toy", "s"), found)


def test_users_and_models_text_stays_text_on_every_page(toy, registry, store, client):
    make_hostile(toy)
    store_hostile_records(store)
    toy.configure(None, monitoring={"traffic": "traffic"})
    pages = [client.get(f"/ecosystems/toy{section}") for section in SECTIONS]
    pages += [
        client.get("/"),
        client.get("/docs"),
        client.get("/ecosystems/toy/cases", params={"case": "c001", "q": MARKUP}),
        client.get("/ecosystems/toy/cases", params={"case": NAME, "label": f"language={TEXT}"}),
        client.get("/ecosystems/toy/golden/case", params={"name": NAME}),
    ]
    assert {page.status_code for page in pages} == {200}
    for page in [
        *pages,
        client.get("/ecosystems/toy/cases", params={"case": MARKUP}),
        client.get("/ecosystems/<img src=x>"),
    ]:
        assert not re.search(r"<script>|<img src=x|\"'><b>", page.text), page.url
        assert not re.search(r'(src|<link[^>]* href)="(?!/static/)', page.text), page.url
    assert sum("&lt;script&gt;" in page.text for page in pages) >= 11


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ("", "Nothing has been measured yet"),
        ("/cases", "No results yet"),
        ("/golden/proposed", "Nothing to review"),
        ("/drift", "Production is not monitored"),
        ("/routing", "not a router"),
        ("/prompts", "No prompt has been proposed"),
        ("/releases", "would be refused"),
    ],
)
def test_empty_pages_say_what_to_do(client, section, words):
    assert words in client.get(f"/ecosystems/toy{section}").text


def test_a_malformed_ecosystem_shows_its_fault_and_spoils_no_other(toy, lay_out, client):
    toy.evaluate()
    lay_out({"name": "broken", "verison": "v1"})
    overview, page = client.get("/").text, client.get("/ecosystems/broken")
    assert "Did you mean version?" in overview and "May ship" in overview
    assert page.status_code == 422 and "ecosystem.yaml:2" in page.text
    assert client.get("/api/ecosystems/broken/deploy-check").status_code == 422


def test_a_target_that_does_not_load_is_named_as_the_reason(toy, client):
    with pytest.raises(BadInput):
        toy.write("app.py", "def decide(:").evaluate()
    page = client.get("/ecosystems/toy").text
    assert "SyntaxError" in page and "has not finished" not in page


def test_an_old_check_or_a_future_one_does_not_make_production_green(toy, store, client):
    toy.configure(None, monitoring={"traffic": "traffic"})
    span, today = monitoring.Span(rows=200), NOW.date()

    def check(ago, status):
        day, basis = today - timedelta(ago), reference_id(toy.plan.ecosystem.config.monitoring)
        report = monitoring.DriftReport(status, [], NOW, span, span, day=day, reference_id=basis)
        History(store, "toy").save_drift(day, report)

    check(13, "ok")
    assert f"Unchecked since {today - timedelta(12)}" in client.get("/").text
    assert client.get("/ecosystems/toy/drift").text.count('<a class="unchecked"') == 12
    assert "has not been checked" in client.get(f"/ecosystems/toy/drift?day={today - timedelta(3)}").text
    check(1, "drift")
    check(-30, "ok")
    assert client.get("/api/ecosystems").json()[0]["drift"] == "drift"
    assert 'class="card verdict bad"' in client.get("/ecosystems/toy/drift").text


def test_a_prompt_search_is_out_of_date_once_the_system_changes(toy, store, client):
    note_what_was_measured(toy.serve(upto=90, prompt="old").plan, store, "tuning/s")
    found = records.PromptProposal(
        True, "Use it.", "s", "toy", NOW, "prompt", "acc", "old", "new", "", None, {}, [], {}, []
    )
    store.save(Key.PROMPT_PROPOSAL("toy", "s"), found)
    for serving, chip in [({}, "recommended"), ({"upto": 50}, "out of date"), ({"prompt": "new"}, "in use")]:
        toy.serve(**{"upto": 90, "prompt": "old"} | serving)
        assert f">{chip}</span>" in client.get("/ecosystems/toy/prompts").text


def test_a_sweep_is_shown_until_a_variant_or_a_file_that_the_system_reads_changes(toy, store, client):
    app = "from pathlib import Path\nPath(__file__).with_name('note.txt').read_text()\n" + APP
    toy.write("app.py", app).write("note.txt", "one").set_cases(cases(30)).configure(None, variants={"upto": [5, 30]})
    assert "have not been compared yet" in client.get("/ecosystems/toy/sweeps").text
    sweep(toy.plan, store)
    page = client.get("/ecosystems/toy/sweeps").text
    assert "Cases × variants" in page and "Out of date" not in page
    toy.write("note.txt", "another")
    assert re.search("Out of date.*note.txt", client.get("/ecosystems/toy/sweeps").text)
    toy.configure(None, variants={"upto": [5, 20]})
    assert "the variants changed" in client.get("/ecosystems/toy/sweeps").text


def test_the_judges_unsupported_claims_are_marked_in_the_answer(toy, llm, client):
    output = {"answer": "Returns are free. You get a pony.", "contexts": ["Returns are free."]}
    toy.write("app.py", f"def decide(inputs): return {output!r}")
    toy.set_cases(
        [{"name": "a", "inputs": {"question": "Are returns free?"}, "expected": {"answer": "Returns are free."}}]
    )
    judge = llm.config(embeddings=llm.config("fake-embedder"))
    toy.configure("evaluation", metrics=[{"scorer": "ragas"}], judge=judge, smoke_set=None).configure(
        None, promotion=None
    ).evaluate()
    page = client.get("/ecosystems/toy/cases").text
    assert re.search(r">Returns are free\. <mark[^>]*>You get a pony\.</mark>", page)
    assert "It is not there." in page and "Replicates 1, 2, 3" in page


def test_pages_downloads_and_the_gate_count_the_same_misses_after_a_new_threshold(toy, registry, client):
    toy.write(
        "grade.py", "def grade(inputs, output):\n    return inputs['n'] / 100 if output['label'] == 'yes' else 0.5"
    )
    metrics = [{"id": "acc", "python": "grade:grade"}]
    toy.configure("evaluation", metrics=metrics, thresholds={"acc": 0.1})
    toy.configure("promotion", staging=0.1, production=0.1).release(upto=100)
    assert toy.serve(upto=80).evaluate().comparison.broken == []
    toy.configure("evaluation", thresholds={"acc": 0.6})
    decision = api.gate(toy.folder)
    rows = csv.DictReader(client.get("/api/ecosystems/toy/report?format=csv").text.lstrip("\ufeff").splitlines())
    missed = {row["case"] for row in rows if row["missed"] == "1"}
    assert missed == {name for name, rate in decision.scorecard.miss_rate.items() if rate}
    assert (len(missed), len(decision.comparison.broken)) == (80, 20)
    assert "<b>80</b>failed" in client.get("/ecosystems/toy").text


def test_every_page_opens_on_what_the_first_release_stored(toy, home, client):
    shutil.copytree(Path(__file__).parents[1] / "store" / "format_1", home / "store")
    toy.configure(None, name="shop", monitoring={"traffic": "traffic"})
    second, first = Archive(Project.here().store, "shop").evaluation_ids()
    compared = f"?evaluation={second}&against={first}"
    pages = {
        section: client.get(f"/ecosystems/shop{section}") for section in (*SECTIONS, compared, f"/cases{compared}")
    }
    assert {section for section, page in pages.items() if not page.is_success} == set()
    assert "<b>6</b>newly fixed" in pages[compared].text
