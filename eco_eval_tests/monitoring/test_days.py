"""An ecosystem's days: the reference, the window, alerts, and the Dagster job."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pytest
import yaml

from eco_eval import api
from eco_eval.defs.build import build_definitions
from eco_eval.defs.instance import open_instance
from eco_eval.errors import BadInput
from eco_eval.monitoring.drift.check import check_day, default_day
from eco_eval.monitoring.history import History
from eco_eval.monitoring.traffic.catalogue import traffic_of
from eco_eval.reports.monitoring_plots import monitor_trends
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval_tests.daemon import running_daemon, wait_for
from eco_eval_tests.fakes.server import Response, serve  # noqa: F401
from eco_eval_tests.traffic import day, records, tripped, write

pytestmark = pytest.mark.slow


@pytest.fixture
def check(store):
    def on(folder, number, rows=None):
        if rows is not None:
            write(folder / f"traffic/{number}.jsonl", rows)
        return check_day(load_ecosystem(folder), store, day(number))

    return on


@pytest.fixture
def webhook(serve, monkeypatch):  # noqa: F811
    server = serve(lambda request: {})
    monkeypatch.setenv("SHOP_HOOK", f"{server.url}/secret-path")
    return server


def labels(webhook):
    return [re.match(r"\[(.*?)\]", request.json["text"])[1] for request in webhook.requests]


def test_the_job_fails_on_drift_and_on_no_traffic_with_different_checks(shop):
    folder = shop()
    write(folder / "traffic/later.jsonl", records(4) + records(5, drop="es"))
    reports = [api.drift(folder, day=day(4)), api.drift(folder), api.drift(folder, day=str(day(6)))]
    assert [(report.day, report.exit_code) for report in reports] == [(day(4), 0), (day(5), 1), (day(6), 3)]
    assert "No traffic has come since" in reports[1].notes[0]
    with open_instance() as instance:
        runs = instance.get_runs()[::-1]
        events = [instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION) for run in runs]
    checks = [[event.dagster_event.event_specific_data for event in each] for each in events]
    errors = [[one.check_name for one in each if not one.passed and one.severity.value == "ERROR"] for each in checks]
    assert [run.is_success for run in runs] == [True, False, False]
    assert errors == [[], ["retrieval_score_psi"], ["enough_data"]]


def test_traffic_that_stopped_does_not_go_on_passing(shop, store, check):
    assert api.drift(shop()).status == "insufficient_data"
    history, report = History(store, "shop"), check(folder := shop(), 4, records(4))
    report.checked -= timedelta(days=1)
    history.save_drift(day(4), report)
    again = api.drift(folder)
    assert (report.status, again.status) == ("ok", "insufficient_data") and str(day(4)) in again.reasons[0]


def test_the_reference_is_pinned_until_it_is_reset(shop, check):
    folder = shop()
    assert check(folder, 4, records(4)).status == "ok"
    for number in (1, 2, 3):
        (folder / f"traffic/{number}.jsonl").unlink()
    with pytest.raises(BadInput, match="no traffic of the reference's days"):
        api.drift(folder, reset_reference=True)
    write(folder / "traffic/1.jsonl", records(1, drop="es"))
    assert tripped(check(folder, 5, records(5, drop="es"))) == ["retrieval_score_psi (es)"]
    assert api.drift(folder, reset_reference=True).status == "ok"


def test_new_dates_make_a_new_reference(shop, check):
    assert check(shop(), 5, records(5, new=0.3)).status == "drift"
    assert check(shop(reference={"from": day(5), "days": 1}), 6, records(6, new=0.3)).status == "ok"


def test_with_no_dates_the_first_days_are_the_reference_and_it_does_not_slide(shop, check):
    folder = shop(reference={"days": 3})
    own = check(folder, 3)
    assert (own.status, own.reference.rows) == ("ok", 400) and "held against the others" in own.notes[0]
    statuses = [check(folder, number, records(number, new=0.03 * (number - 4))).status for number in range(4, 11)]
    (folder / "traffic/1.jsonl").unlink()
    assert (statuses[0], statuses[-1], check(folder, 10).reference.first) == ("ok", "drift", day(1))


def test_a_thin_day_widens_the_window_but_not_into_the_reference(shop, check):
    folder = shop()
    assert check(folder, 4, records(4, 18)).status == "insufficient_data"
    widened = check(folder, 5, records(5, 18))
    assert (widened.status, widened.window.first, widened.window.rows) == ("ok", day(4), 36)
    assert check(folder, 6).status == "insufficient_data"


def test_a_day_that_is_largely_unreadable_is_not_ok(shop, check):
    report = check(shop(), 4, records(4) + records(4, confidence="high"))
    assert report.status == "insufficient_data" and "50% of the window" in report.reasons[0]


def test_files_that_lost_the_query_count_against_their_own_day(shop, check, store):
    folder = shop()
    write(folder / "traffic/afternoon.jsonl", records(5, without=["query"]) + records(6, 1, query=""))
    assert check(folder, 4, records(4)).status == "ok"
    (traffic := traffic_of(load_ecosystem(folder), store)).refresh()
    assert default_day(traffic, History(store, "shop")) == day(5)
    assert "No readable traffic" in check(folder, 5).reasons[0]
    assert "50% of the window's records are unreadable" in check(folder, 5, records(5)).reasons[0]


def test_the_reference_is_embedded_once_for_each_model(shop, check, serve):  # noqa: F811
    def embed(request):
        vectors = [[1, len(text) % 5, request.json["model"] == "b"] for text in request.json["input"]]
        return {"data": [{"index": i, "embedding": list(map(float, each))} for i, each in enumerate(vectors)]}

    server, sent = serve(embed), []
    for model in "aab":
        server.requests.clear()
        report = check(shop(embedder={"model": model, "base_url": server.url}), 4, records(4))
        sent.append(sum(len(request.json["input"]) for request in server.requests))
        assert report.status == "ok" and report.embedder.startswith(f"{model}@")
    assert sent[0] == sent[2] > 5 * sent[1]


def test_the_webhook_is_called_once_for_each_incident(shop, check, webhook, store):
    folder, drifted = shop(webhook_env="SHOP_HOOK"), {"drop": "es"}
    for number, change in [(4, {}), (6, drifted), (5, drifted), (6, drifted), (7, drifted), (8, {}), (9, drifted)]:
        check(folder, number, records(number, **change))
    assert labels(webhook) == ["DRIFT", "DRIFT"] and "retrieval_score_psi (es)" in webhook.requests[0].json["text"]
    assert [check(folder, number).exit_code for number in (10, 11)] == [3, 3]
    assert labels(webhook) == ["DRIFT", "DRIFT", "INSUFFICIENT DATA"]
    assert monitor_trends(History(store, "shop").drift_reports())["retrieval_score_psi"].count('r="5"') == 4


def test_a_failed_call_is_noted_and_made_again_and_the_url_stays_secret(shop, check, webhook, store):
    webhook.handler, folder = (lambda request: Response(status=500)), shop(webhook_env="SHOP_HOOK")
    report = check(folder, 4, records(4, languages=["<!channel>"], drop="<!channel>"))
    assert report.status == "drift" and "answered 500" in report.notes[-1]
    webhook.handler = lambda request: {}
    assert check(folder, 4).notes[-1] == "The webhook was called."
    assert "&lt;!channel&gt;" in webhook.requests[-1].json["text"]
    assert not any(b"secret-path" in store.read(key) for key in store.keys(""))


@pytest.mark.parametrize(("value", "note"), [("", "SHOP_HOOK is not set"), ("hooks.example", "not hold an http")])
def test_a_webhook_that_could_not_be_called_is_noted_before_any_incident(shop, check, monkeypatch, value, note):
    monkeypatch.setenv("SHOP_HOOK", value)
    report = check(shop(webhook_env="SHOP_HOOK"), 4, records(4))
    assert report.status == "ok" and note in report.notes[-1]


def test_traffic_that_cannot_be_reached_raises_the_alarm(shop, webhook, serve, monkeypatch):  # noqa: F811
    monkeypatch.setenv("AWS_ENDPOINT_URL", serve(lambda request: Response(status=403)).url)
    report = api.drift(shop(traffic="s3://logs/traffic/", webhook_env="SHOP_HOOK"))
    assert report.exit_code == 3 and "access denied" in report.reasons[0] and labels(webhook) == ["INSUFFICIENT DATA"]


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"schedule": "0 25 * * *"}, "five cron fields"),
        ({"timezone": "Berlin"}, "Europe/Berlin"),
        ({"reference": {"from": day(5), "to": day(1)}}, "must not be after"),
        ({"fields": {"qery": "text"}}, "Did you mean query"),
    ],
)
def test_bad_settings_fail_at_once(shop, settings, fault):
    with pytest.raises(BadInput, match=rf"ecosystem.yaml:\d+.*{fault}"):
        api.drift(shop(**settings))


def test_the_schedule_asks_for_the_day_before_in_the_configured_zone(shop):
    definitions = build_definitions(shop(timezone="Asia/Tokyo"))
    schedule, moment = definitions.resolve_schedule_def("shop_daily_drift"), datetime(2025, 11, 9, 21, tzinfo=UTC)
    context = dg.build_schedule_context(
        scheduled_execution_time=moment, repository_def=definitions.get_repository_def()
    )
    assert [request.partition_key for request in schedule.evaluate_tick(context).run_requests] == ["2025-11-09"]


def test_the_manuals_example_runs(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    config = re.search(r"```yaml\n(name:.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "ecosystem.yaml").write_text(config)
    first = (yaml.safe_load(config)["monitoring"]["reference"]["from"] - day(1)).days + 1
    write(tmp_path / "traffic/all.jsonl", records(first) + records(first + 20, new=0.3))
    assert api.drift(tmp_path).gaps[0].terms == ["battery"]


def test_under_the_real_daemon_the_schedule_fires_fails_and_alerts(shop, webhook):
    folder, yesterday = shop(schedule="* * * * *", webhook_env="SHOP_HOOK"), (datetime.now(UTC).date() - day(1)).days
    write(folder / "traffic/now.jsonl", records(yesterday, drop="es") + records(yesterday + 1, drop="es"))
    with running_daemon(folder.parent) as instance:
        run = wait_for(lambda: [run for run in instance.get_runs() if run.is_finished])[-1]
    assert (run.status, run.tags["dagster/schedule_name"]) == (dg.DagsterRunStatus.FAILURE, "shop_daily_drift")
    assert labels(webhook) == ["DRIFT"]
