"""Green means that every day was checked: the state, catching up, and Dagster's view of the days."""

from datetime import UTC, datetime

import dagster as dg
import pytest

from eco_eval import api
from eco_eval.defs.build import build_definitions
from eco_eval.defs.instance import open_instance
from eco_eval.defs.resources import StoreResource
from eco_eval.monitoring.drift.check import due_days
from eco_eval.monitoring.history import History
from eco_eval.monitoring.state import acknowledge, production_state
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.project import Project
from eco_eval_tests.traffic import day, records, write

DRIFTED = {"drop": "es"}


@pytest.fixture
def state(store):
    def of(folder):
        found = production_state(load_ecosystem(folder), store)
        return found.status, found.since

    return of


def test_the_state_says_since_when(shop, check, state, store, today_is):
    today_is(6)
    folder = shop()
    assert state(folder) == ("unchecked", day(4))
    check(folder, 5, records(5))
    assert state(folder) == ("unchecked", day(4))
    check(folder, 4, records(4))
    assert state(folder) == ("ok", None)
    today_is(18)
    assert state(folder) == ("unchecked", day(6))
    today_is(8)
    for number in (6, 7):
        check(folder, number, records(number, **DRIFTED))
    check(folder, 30, records(30))
    assert state(folder) == ("drift", day(6))
    days = production_state(load_ecosystem(folder), store).days
    assert {each.day.day: each.status for each in days} == {4: "ok", 5: "ok", 6: "drift", 7: "drift"}


def test_a_bad_day_keeps_the_state_from_green_until_it_is_over_and_acknowledged(shop, check, state, store, today_is):
    today_is(5)
    check(folder := shop(), 4, records(4, **DRIFTED))
    today_is(6)
    check(folder, 5, records(5))
    assert state(folder) == ("recovered", day(5))
    acknowledge(load_ecosystem(folder), store)
    assert state(folder) == ("ok", None)
    today_is(7)
    check(folder, 6)
    acknowledge(load_ecosystem(folder), store)
    assert state(folder) == ("insufficient_data", day(6))


def test_a_check_of_part_of_a_day_or_against_another_reference_does_not_count(shop, check, state, store, today_is):
    today_is(5)
    report = check(shop(), 4, records(4))
    assert state(shop(reference={"from": day(2), "to": day(3)})) == ("unchecked", day(4))
    report.checked = datetime(2025, 11, 4, 9, tzinfo=UTC)
    History(store, "shop").save_drift(day(4), report)
    assert state(shop()) == ("unchecked", day(4))


def test_late_records_make_a_day_due_again_and_deleted_files_do_not(shop, check, store, today_is):
    today_is(7)
    for number in (4, 5, 6):
        check(folder := shop(), number, records(number))
    (folder / "traffic/4.jsonl").unlink()
    write(folder / "traffic/late.jsonl", records(5, 1, id="late"))
    assert due_days(load_ecosystem(folder), store) == [day(5), day(6)]
    assert History(store, "shop").drift_report(day(4)).status == "ok"


def test_a_daily_check_reads_no_other_days_report(shop, check, state, store, today_is, monkeypatch):
    today_is(41)
    due_days(load_ecosystem(folder := shop(webhook_env="UNSET")), store)
    read, keys = type(store).read, []
    monkeypatch.setattr(type(store), "read", lambda self, key: keys.append(key) or read(self, key))
    assert check(folder, 40, records(40)).status == "ok" and state(folder) == ("recovered", day(40))
    assert not [key for key in keys if "/drift/" in key]


@pytest.mark.slow
def test_drift_catches_up_and_dagster_shows_good_drifted_and_empty_days_apart(shop, today_is, webhook):
    folder = shop(webhook_env="SHOP_HOOK")
    write(folder / "traffic/later.jsonl", records(4) + records(5, **DRIFTED) + records(8, 35))
    today_is(8)
    report = api.drift(folder)
    assert (report.day, report.exit_code, report.production.status) == (day(5), 1, "insufficient_data")
    assert [each.status for each in report.caught_up] == ["ok", "drift", "insufficient_data", "insufficient_data"]
    assert sorted(webhook.labels()) == ["DRIFT", "INSUFFICIENT DATA"]
    asset, keys = dg.AssetKey(["shop", "drift_statistics"]), [str(day(number)) for number in (4, 5, 7)]
    with open_instance(Project.here().dagster_home) as instance:
        runs = instance.get_runs()[::-1][:3]
        events = [instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION) for run in runs]
        shown = instance.get_status_by_partition(asset, keys, dg.DailyPartitionsDefinition(start_date="2025-11-01"))
        ended = (event for run in runs for event in instance.all_logs(run.run_id, dg.DagsterEventType.STEP_FAILURE))
        failures = [event.dagster_event.event_specific_data for event in ended]
        overview = instance.get_latest_materialization_event(asset).asset_materialization
    checks = [[event.dagster_event.event_specific_data for event in each] for each in events]
    errors = [[one.check_name for one in each if not one.passed and one.severity.value == "ERROR"] for each in checks]
    assert [run.is_success for run in runs] == [True, False, False]
    assert errors == [[], ["retrieval_score_psi"], ["enough_data"]]
    assert [shown[key] and shown[key].value for key in keys] == ["MATERIALIZED", "FAILED", None]

    for failure, says in zip(failures, ["retrieval_score_psi (es): mean 0.", "No traffic on 2025-11-07"], strict=True):
        assert says in failure.error.message and says in str(failure.user_failure_data.metadata["why"].records)
        assert not (failure.error.stack or failure.error.cause or failure.error.context)
    assert "data:image/svg" in failures[0].user_failure_data.metadata["what moved"].value
    # The run that came last passed, and the overview must not lead with that.
    (name, lead), *_ = overview.metadata.items()
    assert (name, overview.metadata["verdict"].value) == ("production", "No drift on 2025-11-08.")
    assert lead.value.startswith("Not measured since 2025-11-06") and "Drift in retrieval_score_psi" in lead.value


def test_the_schedule_asks_for_every_unchecked_day_in_the_configured_zone(shop, check):
    folder = shop(timezone="Asia/Tokyo")
    write(folder / "traffic/later.jsonl", records(4) + records(5) + records(7))
    check(folder, 5)
    definitions, moment = build_definitions(folder), datetime(2025, 11, 9, 21, tzinfo=UTC)
    with dg.build_schedule_context(
        None, moment, {"eco_store": StoreResource()}, repository_def=definitions.get_repository_def()
    ) as context:
        requests = definitions.resolve_schedule_def("shop_daily_drift").evaluate_tick(context).run_requests
    assert [request.partition_key for request in requests] == [str(day(number)) for number in (4, 7, 9)]
    assert definitions.resolve_schedule_def("shop_daily_drift").default_status == dg.DefaultScheduleStatus.RUNNING
