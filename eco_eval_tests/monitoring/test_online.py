"""Online evaluation, its sensor, and the loop back to the golden set."""

import json

import dagster as dg
import pytest
import yaml

from eco_eval import api
from eco_eval.defs import monitoring_sensors as sensors
from eco_eval.defs.build import build_definitions
from eco_eval.defs.instance import open_instance
from eco_eval.defs.resources import RESOURCES
from eco_eval.errors import BadInput
from eco_eval.files.location import write_location
from eco_eval.golden.case import list_versions
from eco_eval.golden.read import read_golden_set
from eco_eval.monitoring.history import History
from eco_eval.monitoring.online.evaluate import Online
from eco_eval.monitoring.online.scoring import online_scorers
from eco_eval.monitoring.state import production_state
from eco_eval.promotion.ledger import Ledger, Release, read_ledger
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.project import Project
from eco_eval_tests.fakes.s3 import bucket, s3_endpoint  # noqa: F401
from eco_eval_tests.toy import eco_eval
from eco_eval_tests.traffic import day, records, write

pytestmark = pytest.mark.slow

APP = """
from pathlib import Path

def answer(inputs):
    return {"answer": "five days"}

def polite(output, case):
    with Path(__file__).with_name("calls.txt").open("a") as calls:
        calls.write(case.name + "\\n")
    if Path(__file__).with_name("broken").exists():
        raise ValueError("down")
    return output["answer"] != "Go away."
"""
CONTEXTS = ["Refunds reach your account within five days."]
CASE = {"name": "first", "inputs": {"question": "How long is a refund?"}, "expected": {"answer": "five days"}}
POLITE = {"id": "polite", "python": "app:polite"}


@pytest.fixture
def live(lay_out):
    def make(rows=(), scorers=(POLITE,), monitoring=None, offline=None, **online):
        evaluation = {
            "golden_set": "cases.jsonl",
            "metrics": [{"id": "right", "scorer": "contains"}, *scorers],
            "thresholds": offline or {},
            "online": {"baseline_sample_rate": 0.2, "always_eval_when": ["gate_fired"]} | online,
        }
        watching = {"traffic": "traffic", "reference": {"from": day(1)}} | (monitoring or {})
        config = {"name": "live", "target": {"python": "app:answer"}, "evaluation": evaluation, "monitoring": watching}
        return lay_out(config, {"app.py": APP, "cases.jsonl": [CASE]} | ({"traffic/a.jsonl": rows} if rows else {}))

    return make


@pytest.fixture
def evaluate(store):
    def one_day(folder, number=1):
        online = Online(load_ecosystem(folder), store)
        online.traffic.refresh()
        summary = online.evaluate(day(number))
        online.propose(day(number))
        return summary

    return one_day


def answered(rows, **fields):
    return records(1, rows, abstained=False, without=["embedding"], **fields)


def calls(folder):
    return (folder / "calls.txt").read_text().split()


def flagged(*questions):
    rows = answered(len(questions), flags=["gate_fired"], answer="Go away.")
    return [row | {"query": question} for row, question in zip(rows, questions, strict=True)]


@pytest.mark.slow
def test_each_record_is_scored_once_and_trends_come_from_the_random_sample(live):
    rows = answered(500)
    rows[:100] = [row | {"flags": ["gate_fired"], "answer": "Go away."} for row in rows[:100]]
    (found,) = api.online(folder := live(rows[:400])).days
    write(folder / "traffic/late.jsonl", rows[::-1])
    report = api.online(folder)
    (later,) = report.days
    assert (found.records, later.records, later.flagged, report.exit_code) == (400, 500, 100, 0)
    assert len(calls(folder)) == len(set(calls(folder))) == later.evaluated
    assert 70 < later.sampled == later.metrics["polite"].scored < 130 and list(later.metrics) == ["polite"]
    low, high = later.metrics["polite"].interval
    assert low < 0.8 < high and low > 0.6
    assert api.online(folder).days == [later]


def test_the_sample_depends_on_the_id_alone(live, evaluate, store):
    evaluate(folder := live(answered(200)))
    first = set(calls(folder))
    store.delete("live")
    (folder / "calls.txt").unlink()
    evaluate(live(answered(200, query="Another question")[::-1], baseline_sample_rate=0.4))
    assert first < set(calls(folder))


def test_every_kind_of_rule_flags(live, evaluate):
    changes = [
        {"flags": ["Gate_Fired"]},
        {"human_override": True},
        {"feedback": "down"},
        {"confidence": 0.1},
        {"usage": {"seconds": 9}},
        {"faithfulness": 0.2},
        {"answer": "Refunds are paid in Bitcoin after ninety weeks."},
        {"answer": "Refunds are paid in Bitcoin after ninety weeks.", "faithfulness": 0.9},
        {"answer": "I don't know.", "abstained": True},
        {},
    ]
    usual = answered(len(changes), contexts=CONTEXTS, answer=CONTEXTS[0], confidence=0.9, feedback=None)
    limits = [{"confidence_below": 0.3}, {"usage.seconds_above": 5}, {"faithfulness_below": 0.8}]
    rules = ["gate_fired", "human_override", "thumbs_down", *limits]
    folder = live([row | change for row, change in zip(usual, changes, strict=True)], always_eval_when=rules)
    assert evaluate(folder).reasons == {
        **dict.fromkeys(["gate_fired", "human_override", "thumbs_down"], 1),
        "confidence below 0.3": 1,
        "usage.seconds above 5": 1,
        "faithfulness below 0.8": 2,
    }


def test_ragas_scores_what_was_logged_and_no_more(live, evaluate):
    rows = answered(3, query="How long do refunds take?", answer=CONTEXTS[0])
    rows[0]["contexts"], rows[1]["abstained"] = CONTEXTS, True
    metrics = [{"scorer": "ragas"}, {"scorer": "citation_resolves"}, {"scorer": "abstention"}]
    summary = evaluate(live(rows, metrics, offline={"context_recall": 0.8}, baseline_sample_rate=1))
    trends = summary.metrics
    assert (summary.status, summary.thresholds) == ("ok", {"faithfulness": 0.5})
    scored = {name: trend.scored for name, trend in trends.items()}
    assert scored == {"ragas": 1, "faithfulness": 1, "answer_relevance": 2, "context_precision": 1}
    assert trends["faithfulness"].mean == 1


@pytest.mark.slow
def test_errors_are_no_scores_and_are_tried_again(live):
    (folder := live(answered(40))).joinpath("broken").touch()
    failed = api.online(folder)
    assert failed.exit_code == 3 and failed.days[0].metrics["polite"].mean is None and "down" in failed.reasons[0]
    (folder / "broken").unlink()
    assert api.online(folder).days[0].metrics["polite"].mean == 1


def rude(number, rows, share, **fields):
    """A day on which this share of the answers fails `polite`."""
    made = records(number, rows, abstained=False, without=["embedding"], **fields)
    return [row | {"answer": "Go away."} if index < share * rows else row for index, row in enumerate(made)]


@pytest.mark.slow
def test_a_day_of_invented_answers_exits_1_fails_a_check_and_calls_the_webhook(live, webhook, store, today_is):
    today_is(2)
    rows = answered(40, contexts=CONTEXTS, answer="Refunds are paid in Bitcoin after ninety weeks.")
    folder = live(rows, [{"scorer": "ragas"}], {"webhook_env": "SHOP_HOOK"}, offline={"faithfulness": 0.8})
    report = api.online(folder)
    assert report.exit_code == api.online(folder).exit_code == 1 and "below its threshold of 0.8" in report.findings[0]
    assert webhook.labels() == ["QUALITY"] and production_state(load_ecosystem(folder), store).status == "drift"
    with open_instance(Project.here().dagster_home) as instance:
        (run,) = instance.get_runs()
        events = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    checks = [event.dagster_event.event_specific_data for event in events]
    assert not run.is_success and [check.check_name for check in checks if not check.passed] == ["thresholds"]


@pytest.mark.parametrize(
    ("rows", "share", "settings", "status"),
    [
        (400, 0.22, {"offline": {"polite": 0.8}}, "ok"),
        (400, 0.5, {"offline": {"polite": 0.8}}, "degraded"),
        (400, 0.5, {"offline": {"polite": 0.8}, "thresholds": {"polite": 0.4}}, "ok"),
        (400, 0.5, {"offline": {"polite": 0.8}, "thresholds": {}}, "ok"),
        (12, 1, {"thresholds": {"polite": 0.8}, "baseline_sample_rate": 0.01}, "degraded"),
    ],
)
def test_a_day_fails_only_when_it_is_really_below_its_threshold(live, evaluate, rows, share, settings, status):
    assert evaluate(live(rude(1, rows, share), **settings)).status == status


def test_flagged_records_do_not_drag_the_day_below_its_threshold(live, evaluate):
    rows = [row | {"flags": ["gate_fired"]} if row["answer"] == "Go away." else row for row in rude(1, 400, 0.1)]
    assert evaluate(live(rows, thresholds={"polite": 0.85})).status == "ok"


def test_a_day_does_not_pass_when_its_only_default_threshold_could_not_be_checked(live, evaluate):
    without_contexts, ragas = answered(40), [{"scorer": "ragas"}]
    assert evaluate(live(without_contexts, ragas)).status == "insufficient_data"
    assert evaluate(live(without_contexts, ragas, thresholds={})).status == "ok"


@pytest.mark.parametrize("nothing", [[], "[]"])
def test_an_answer_given_after_retrieving_nothing_is_unfaithful(live, evaluate, nothing):
    invented = answered(40, contexts=nothing, answer="Refunds are paid in Bitcoin.")
    rows = answered(4, contexts=CONTEXTS, answer=CONTEXTS[0]) + invented[4:]
    summary = evaluate(live(rows, [{"scorer": "ragas"}], baseline_sample_rate=1))
    assert (summary.metrics["faithfulness"].mean, summary.status) == (pytest.approx(0.1), "degraded")


@pytest.mark.parametrize(("logged", "status"), [(4, "insufficient_data"), (30, "ok")])
def test_answers_whose_contexts_were_not_logged_are_counted_and_cannot_carry_a_day(live, evaluate, logged, status):
    rows = answered(logged, contexts=CONTEXTS, answer=CONTEXTS[0]) + answered(40, answer=CONTEXTS[0])[logged:]
    summary = evaluate(live(rows, [{"scorer": "ragas"}], baseline_sample_rate=1))
    assert (summary.metrics["faithfulness"].missing, summary.status) == (40 - logged, status)


def test_a_threshold_that_no_record_can_be_scored_for_is_not_met(live, evaluate):
    summary = evaluate(live(answered(50), [{"scorer": "ragas"}], offline={"faithfulness": 0.8}))
    assert summary.status == "insufficient_data" and "no sampled record" in summary.unmeasured[0]
    with pytest.raises(BadInput, match="Did you mean polite"):
        evaluate(live(answered(5), thresholds={"polit": 0.8}))


def test_production_is_green_only_once_the_answers_are_scored_under_todays_thresholds(
    live, evaluate, check, store, today_is
):
    def state(**online):
        return production_state(load_ecosystem(live(monitoring=reference, **online)), store)

    today_is(3)
    reference = {"reference": {"from": day(1), "to": day(1)}}
    check(folder := live(records(1), monitoring=reference), 2, records(2))
    assert state().headline == f"The answers of {day(2)} have not been scored."
    evaluate(folder, 2)
    assert (state().status, state(thresholds={"polite": 0.9}).status) == ("ok", "unchecked")


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1)])
def test_a_release_that_is_really_worse_is_announced_with_its_rollback(live, evaluate, webhook, store, order):
    releases = {number: Release(number, f"v{number}-abc", "abc", "", "", 0.9, {}) for number in (1, 2, 3)}
    Ledger("live", {"prod": 3}, releases, [1, 3]).save(store)
    assert api.LiveConfig("live").release == "3"
    rows = rude(1, 80, 0.05, release="1") + rude(2, 80, 0.05, release="2") + rude(3, 80, 0.5, release="3")
    folder = live(rows, monitoring={"webhook_env": "SHOP_HOOK"}, baseline_sample_rate=1)
    for number in order:
        evaluate(folder, number)
    assert [each.status for each in History(store, "live").online_trend()] == ["ok", "ok", "degraded"]
    (alert,) = (request.json["text"] for request in webhook.requests)
    assert "Release 3 is worse than release 1" in alert and alert.endswith("eco-eval rollback live --to 1")
    assert read_ledger(store, "live").stages == {"prod": 3}


def test_releases_without_versions_follow_each_other_as_they_appeared(live, evaluate):
    evaluate(folder := live(rude(1, 80, 0.5, release="f3a") + rude(2, 80, 0, release="0bc"), baseline_sample_rate=1))
    assert evaluate(folder, 2).status == "ok"
    write(folder / "traffic/b.jsonl", rude(3, 80, 0.5, release="a11"))
    assert [(each.earlier_release, each.release) for each in evaluate(folder, 3).shortfalls] == [("0bc", "a11")]


def test_no_traffic_and_bad_settings_are_told(live):
    assert api.online(live()).exit_code == 3
    with pytest.raises(BadInput, match="online evaluation is off"):
        api.online(live(enabled=False))
    with pytest.raises(BadInput, match="FIELD_below"):
        api.online(live(always_eval_when=[{"confidence_under": 0.5}]))
    with pytest.raises(BadInput, match="Choose from: polite"):
        api.online(live(answered(5), metrics=["right"]))


def test_proposals_are_masked_and_made_once(live, evaluate, store):
    asked = ["I am ann@shop.example, where is it?", "i am bob@shop.example where is it", "Card 4111 1111 1111 1111"]
    for _ in range(2):
        evaluate(folder := live(flagged(*asked, "how long is a REFUND")))
    found = [(proposal.question, proposal.count) for proposal in api.golden_proposed(folder)]
    assert found == [("I am [email], where is it?", 2), ("Card [card]", 1)]
    assert not any(b"shop.example" in (kept := store.read(key)) or b"4111 " in kept for key in store.keys(""))


def test_an_address_at_the_cut_of_a_long_error_is_not_kept(live, evaluate, store):
    folder = live([row | {"answer": f"{'x' * n} zqbob.roe@example.com " * 200} for n, row in enumerate(answered(30))])
    (folder / "app.py").write_text(APP.replace('return output["answer"] !=', 'raise ValueError(output["answer"])  #'))
    assert "[email]" in evaluate(folder).first_error
    assert not [key for key in store.keys("live/monitoring") if ".json" in key and b"zq" in store.read(key)]


@pytest.mark.parametrize("judge", [{"model": "gpt-5"}, {"embeddings": {"model": "text-embedding-3-small"}}])
def test_records_go_to_a_hosted_judge_only_with_leave(live, judge):
    def scorers(monitoring=None, judge=judge, **online):
        folder = live(scorers=[POLITE, {"scorer": "ragas"}], monitoring=monitoring, **online)
        config = yaml.safe_load((folder / "ecosystem.yaml").read_text())
        config["evaluation"]["judge"] = judge
        (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config))
        return len(online_scorers(ecosystem := load_ecosystem(folder), ecosystem.config.evaluation))

    with pytest.raises(BadInput, match=r"ecosystem.yaml:\d+.*share_with_judge"):
        scorers()
    own = {"model": "llama", "base_url": "http://localhost:11434/v1"}
    assert (scorers({"share_with_judge": True}), scorers(judge=own), scorers(metrics=["polite"])) == (2, 2, 1)


def test_masking_can_be_turned_off(live, evaluate):
    evaluate(folder := live(flagged("I am ann@shop.example"), monitoring={"mask": False}))
    assert api.golden_proposed(folder)[0].question == "I am ann@shop.example"


@pytest.mark.slow
def test_accepting_needs_the_truth_and_makes_a_new_candidate(live, evaluate, store):
    evaluate(folder := live(flagged("Do you rent bicycles?", "Is it raining?", "Hello?", "Who won?")))
    ids, before = {each.question: each.id for each in api.golden_proposed(folder)}, api.check(folder).candidate
    for truth in ({}, {"answer": " "}, {"answer": "Yes", "abstain": True}):
        with pytest.raises(BadInput, match="--answer"):
            api.golden_accept(folder, ids["Hello?"], **truth)
    assert api.check(folder).candidate == before
    done = eco_eval("golden", "accept", folder, ids["Do you rent bicycles?"], "--answer", "Yes", "--json")
    assert (done.returncode, json.loads(done.stdout)["cases"]) == (0, 2)
    api.golden_accept(folder, ids["Is it raining?"], abstain=True, question="Will it rain?")
    accepted = api.golden_accept(folder, ids["Hello?"], use_output=True)
    api.golden_dismiss(folder, ids["Who won?"])
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
    assert [(case["inputs"]["question"], case["expected"]) for case in cases[1:]] == [
        ("Do you rent bicycles?", {"answer": "Yes"}),
        ("Will it rain?", {"should_abstain": True}),
        ("Hello?", {"answer": "Go away."}),
    ]
    evaluate(folder)
    assert api.golden_proposed(folder) == [] and accepted.version in list_versions(store, "live")
    with pytest.raises(BadInput, match="already"):
        api.golden_accept(folder, ids["Hello?"], answer="Hi")
    assert api.check(folder).candidate != before


@pytest.mark.parametrize(
    ("example", "logged", "truth", "inputs", "expected"),
    [
        ("router", {}, {"answer": "care"}, {"query": "Hello?"}, {"lane": "care"}),
        ("router", {"lane": "stylist"}, {"use_output": True}, {"query": "Hello?"}, {"lane": "stylist"}),
        (
            "credit",
            {"inputs": {"applicant": {"last_name": "Roe", "amount": 900}}},
            {"answer": "DECLINE"},
            {"applicant": {"last_name": "[name]", "amount": 900}},
            {"decision": "DECLINE"},
        ),
    ],
)
def test_a_case_gets_the_fields_that_the_metrics_read(tmp_path, evaluate, example, logged, truth, inputs, expected):
    api.init(folder := tmp_path / example, example=example)
    config = yaml.safe_load((folder / "ecosystem.yaml").read_text()) | {"monitoring": {"traffic": "traffic"}}
    config["evaluation"]["online"] = {"always_eval_when": ["gate_fired"], "metrics": []}
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config))
    write(folder / "traffic/a.jsonl", [flagged("Hello?")[0] | logged])
    evaluate(folder)
    (proposal,), before = api.golden_proposed(folder), (folder / "cases.jsonl").read_text()
    draft = api.golden_draft(folder, proposal.id, **truth)
    assert (draft.case.inputs, draft.case.expected, draft.faults) == (inputs, expected, [])
    assert (folder / "cases.jsonl").read_text() == before and api.golden_draft(folder, proposal.id).faults
    assert api.golden_accept(folder, proposal.id, **truth).written == draft.case
    assert read_golden_set(str(folder / "cases.jsonl")).cases[-1] == draft.case


def test_a_case_that_would_break_the_golden_set_is_refused(live, evaluate):
    evaluate(folder := live(flagged("Hello?")))
    (folder / "cases.jsonl").write_text(json.dumps(CASE | {"inputs": {"question": "Hi", "plan": "gold"}}))
    with (folder / "ecosystem.yaml").open("a") as config:
        config.write("inputs: {plan: string}\n")
    (proposal,) = api.golden_proposed(folder)
    with pytest.raises(BadInput, match=r"inputs\.plan is missing"):
        api.golden_accept(folder, proposal.id, answer="Hi")
    assert api.golden_accept(folder, proposal.id, answer="Hi", inputs={"plan": "free"}).cases == 2


def ticks(folder):
    """The partitions that each tick asks for."""
    definitions, cursor = build_definitions(folder), None
    with open_instance(Project.here().dagster_home) as instance:
        while True:
            with dg.build_sensor_context(instance, cursor, definitions=definitions, resources=RESOURCES) as context:
                tick = definitions.resolve_sensor_def("live_new_traffic").evaluate_tick(context)
            cursor = tick.cursor
            yield [request.partition_key for request in tick.run_requests]


def test_a_backlog_is_worked_off_in_bounded_ticks_with_no_scoring(live, monkeypatch):
    monkeypatch.setattr(sensors, "FILES_A_TICK", 20)
    folder = live()
    for number in range(1, 51):
        write(folder / f"traffic/{number}.jsonl", records(number, 100, without=["embedding"]))
    asked = list(iter(ticks(folder).__next__, []))
    assert max(map(len, asked)) == sensors.RUNS_A_TICK and not (folder / "calls.txt").exists()
    assert sorted(key for keys in asked for key in keys) == [str(day(number)) for number in range(1, 51)]


@pytest.mark.slow
def test_an_upload_to_s3_starts_its_day_and_only_that(live, bucket):  # noqa: F811
    def upload(name, rows):
        write_location(f"{bucket}/traffic/{name}.jsonl", "\n".join(map(json.dumps, rows)).encode())

    tick = ticks(live(monitoring={"traffic": f"{bucket}/traffic/"}))
    assert next(tick) == []
    upload("a", records(1, 5))
    upload("b", records(2, 5))
    assert (next(tick), next(tick)) == ([str(day(2)), str(day(1))], [])
    upload("a", records(1, 6))
    assert next(tick) == [str(day(1))]
