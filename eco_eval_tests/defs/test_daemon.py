"""The real daemon. It takes long to start, so one serves both ecosystems."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pytest

from eco_eval import api
from eco_eval.monitoring.state import production_state
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval_tests.daemon import running_daemon, wait_for
from eco_eval_tests.traffic import REFERENCE, day, records

pytestmark = pytest.mark.journey

DIES_ONCE = """
answer = decide

def decide(inputs, context):
    if inputs["n"] == 50 and not os.path.exists({marker!r}):
        os.mkdir({marker!r})
        os.kill(os.getppid(), 9)  # the run's own process, which started this worker
    return answer(inputs, context)
"""


def test_a_killed_run_is_finished_and_missed_days_are_checked_two_at_a_time(toy, lay_out, store):
    app = (toy.folder / "app.py").read_text() + DIES_ONCE.format(marker=str(Path("died").resolve()))
    toy.write("app.py", app).configure("evaluation", sensor={"settle": 0})
    # In this zone it is about noon, so the schedule's hour has passed and midnight does not come during the test.
    hours = 11 - min((now := datetime.now(UTC)).hour, 22)
    last = ((now + timedelta(hours=hours)).date() - day(1)).days
    missed = range(last - 2, last + 1)
    rows = [row for n in (1, 2, 3, *missed) for row in records(n, drop="es" if n in missed else None)]
    monitoring = {"traffic": "t.jsonl", "reference": REFERENCE, "start": day(missed[0])}
    shop = lay_out({"name": "shop", "monitoring": monitoring | {"timezone": f"Etc/GMT{-hours:+}"}}, {"t.jsonl": rows})

    def finished(job):
        found = instance.get_run_records(dg.RunsFilter(job_name=job), ascending=True)
        return [each for each in found if each.dagster_run.is_finished]

    with running_daemon(toy.folder.parent) as instance:
        wait_for(lambda: len(finished("toy_eval")) == 2 and len(finished("shop_drift")) == 3)
    assert [each.dagster_run.status.value for each in finished("toy_eval")] == ["FAILURE", "SUCCESS"]
    assert api.gate(toy.folder).gate.allow_deploy and len(toy.archive.run_ids()) == 1
    days, state = finished("shop_drift"), production_state(load_ecosystem(shop), store)
    assert all(each.dagster_run.is_failure for each in days) and (state.status, state.since) == (
        "drift",
        day(missed[0]),
    )
    assert max(each.start_time for each in days) > min(each.end_time for each in days)
