"""An ecosystem's days: the reference, the window, and alerts."""

import json
import re
from pathlib import Path

import pytest
import yaml

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.monitoring.frames import load_frame, save_frame
from eco_eval.monitoring.history import History
from eco_eval.reports.plots import monitor_trends
from eco_eval_tests.fakes.server import Response
from eco_eval_tests.traffic import day, records, tripped, write

pytestmark = pytest.mark.slow


@pytest.mark.slow
def test_the_reference_is_pinned_until_it_is_reset(shop, check, today_is):
    folder = shop()
    today_is(6)
    assert check(folder, 4, records(4)).status == "ok"
    for number in (1, 2, 3):
        (folder / f"traffic/{number}.jsonl").unlink()
    with pytest.raises(BadInput, match="no traffic on the reference's days"):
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
    assert (own.status, own.reference.rows) == ("ok", 400) and "compared with the others" in own.notes[0]
    statuses = [check(folder, number, records(number, new=0.03 * (number - 4))).status for number in range(4, 11)]
    (folder / "traffic/1.jsonl").unlink()
    assert (statuses[0], statuses[-1], check(folder, 10).reference.first) == ("ok", "drift", day(1))


def test_where_every_day_is_thin_the_window_widens_but_not_into_the_reference(shop, check):
    folder = shop()
    for number in (1, 2, 3):
        write(folder / f"traffic/{number}.jsonl", records(number, 18))
    assert check(folder, 4, records(4, 18)).status == "insufficient_data"
    widened = check(folder, 5, records(5, 18))
    assert (widened.status, widened.window.first, widened.window.rows) == ("ok", day(4), 36)
    assert check(folder, 6).status == "insufficient_data"


def test_a_day_of_one_record_does_not_borrow_the_day_before(shop, check):
    check(folder := shop(), 4, records(4))
    report = check(folder, 5, records(5, 1))
    assert (report.exit_code, report.window.rows) == (3, 1) and "usually has about 200" in report.reasons[1]


@pytest.mark.parametrize("files", [1, 20])
def test_an_id_that_different_queries_share_makes_no_repeats(shop, check, files):
    folder, rows = shop(), records(4, new=0.5, id="unknown")
    for number in range(files):
        write(folder / f"traffic/4-{number}.jsonl", rows[number::files])
    report = check(folder, 4)
    assert (report.status, report.window.rows) == ("drift", 200)


@pytest.mark.parametrize("timestamp", [{}, {"timestamp": str(day(4))}])
def test_lines_that_were_written_ten_times_without_ids_count_once(shop, check, timestamp):
    report = check(shop(), 4, [row for row in records(4, without=["id"], **timestamp) for _ in range(10)])
    assert (report.status, report.window.rows, report.window.repeated) == ("ok", 200, 1800)


def test_a_fall_in_traffic_trips_and_a_quiet_weekend_does_not(shop, check):
    folder = shop(reference={"from": day(1), "to": day(14)})
    for number in range(1, 15):
        write(folder / f"traffic/{number}.jsonl", records(number, {"Sat": 12, "Sun": 0}.get(f"{day(number):%a}", 150)))
    saturday, sunday, monday = check(folder, 15, records(15, 9)), check(folder, 16), check(folder, 17, records(17, 45))
    assert (saturday.status, saturday.window.rows, sunday.status, tripped(monday)) == ("ok", 9, "ok", ["volume"])
    assert "a Monday usually has about 150 records, and this one has 45" in monday.reasons[0]
    assert check(folder, 18).exit_code == check(folder, 22).exit_code == 3
    assert "query_centroid" in tripped(check(folder, 22, records(22, 12, new=1)))


def test_unreadable_lines_count_against_their_own_day_in_a_file_of_many(shop, check):
    folder, cut_short = shop(), [json.dumps(row)[:70] for row in records(6, 100)]
    lines = [json.dumps(row) for number in range(4, 13) if number != 8 for row in records(number, 150)]
    lines[300:300], lines[700:700] = cut_short, ["\0\0\0"] * 150
    (folder / "traffic/all.jsonl").write_text("\n".join(lines))
    reports = [check(folder, number) for number in (5, 6, 7, 8)]
    assert [(each.exit_code, each.window.unreadable) for each in reports] == [(0, 0), (3, 100), (0, 0), (3, 150)]


def test_a_file_that_cannot_be_read_spoils_the_day_in_its_name(shop, check):
    (folder := shop()).joinpath(f"traffic/{day(4)}-afternoon.parquet").write_text("not Parquet")
    assert "Part of the window is missing" in check(folder, 4, records(4)).reasons[0]
    assert check(folder, 5, records(5)).status == "ok"


def test_a_reference_that_was_pinned_without_latency_still_serves(shop, check, store):
    check(folder := shop(), 4, records(4))
    (key,) = (key for key in store.keys("shop") if key.endswith("rows.parquet"))
    save_frame(store, key, load_frame(store, key).iloc[:, :7])
    report = check(folder, 5, records(5, latency=2, error="down"))
    assert report.status == "ok" and "the reference has no latency. Reset it" in report.notes[0]


def test_a_day_that_is_largely_unreadable_is_not_ok(shop, check):
    report = check(shop(), 4, records(4) + records(4, confidence="high"))
    assert report.status == "insufficient_data" and "50% of the window" in report.reasons[0]


def test_files_that_lost_the_query_count_against_their_own_day(shop, check):
    folder = shop()
    write(folder / "traffic/afternoon.jsonl", records(5, without=["query"]) + records(6, 1, query=""))
    assert check(folder, 4, records(4)).status == "ok"
    assert "No readable traffic" in check(folder, 5).reasons[0]
    assert "50% of the window's records are unreadable" in check(folder, 5, records(5)).reasons[0]


def test_the_reference_is_embedded_once_for_each_model(shop, check, serve):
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
    assert webhook.labels() == ["DRIFT", "DRIFT"] and "retrieval_score_psi (es)" in webhook.requests[0].json["text"]
    assert [check(folder, number).exit_code for number in (10, 11)] == [3, 3]
    assert webhook.labels() == ["DRIFT", "DRIFT", "INSUFFICIENT DATA"]
    assert monitor_trends(History(store, "shop").drift_reports())["retrieval_score_psi"].count('r="5"') == 4


def test_an_outage_is_announced_even_while_topics_drift(shop, check, webhook):
    folder = shop(webhook_env="SHOP_HOOK")
    for number, error in [(4, None), (5, "timeout"), (6, "timeout")]:
        check(folder, number, records(number, new=0.3, error=error))
    assert ["error_rate" in request.json["text"] for request in webhook.requests] == [False, True]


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


@pytest.mark.slow
def test_traffic_that_cannot_be_reached_raises_the_alarm(shop, webhook, serve, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", serve(lambda request: Response(status=403)).url)
    report = api.drift(shop(traffic="s3://logs/traffic/", webhook_env="SHOP_HOOK"))
    assert report.exit_code == 3 and "access denied" in report.reasons[0] and webhook.labels() == ["INSUFFICIENT DATA"]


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


@pytest.mark.slow
def test_the_manuals_example_runs(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    config = re.search(r"```yaml\n(name:.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "ecosystem.yaml").write_text(config)
    first = (yaml.safe_load(config)["monitoring"]["reference"]["from"] - day(1)).days + 1
    write(tmp_path / "traffic/all.jsonl", records(first) + records(first + 20, new=0.3))
    assert api.drift(tmp_path, day=day(first + 20)).gaps[0].terms == ["battery"]
