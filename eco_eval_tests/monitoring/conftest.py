import re

import pytest

from eco_eval.monitoring.drift.check import check_day
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval_tests.traffic import REFERENCE, day, records, write


@pytest.fixture
def shop(lay_out):
    """shop(**monitoring) is an ecosystem with no target, and three days of reference."""

    def make(**monitoring):
        config = {"name": "shop", "monitoring": {"traffic": "traffic/", "reference": REFERENCE} | monitoring}
        return lay_out(config, {f"traffic/{number}.jsonl": records(number) for number in (1, 2, 3)})

    return make


@pytest.fixture
def check(store):
    """check(folder, number, rows) writes that day's traffic, if any is given, and checks the day without Dagster."""

    def on(folder, number, rows=None):
        if rows is not None:
            write(folder / f"traffic/{number}.jsonl", rows)
        return check_day(load_ecosystem(folder), store, day(number))

    return on


@pytest.fixture
def today_is(monkeypatch):
    return lambda number: monkeypatch.setattr(MonitoringConfig, "today", lambda _: day(number))


@pytest.fixture
def webhook(serve, monkeypatch):
    server = serve(lambda request: {})
    server.labels = lambda: [re.match(r"\[(.*?)\]", request.json["text"])[1] for request in server.requests]
    monkeypatch.setenv("SHOP_HOOK", f"{server.url}/secret-path")
    return server
