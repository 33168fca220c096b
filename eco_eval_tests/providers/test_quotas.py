"""Minutes of a quota pass in no time: the clock moves only when the pacer waits."""

from types import SimpleNamespace

import pytest

from eco_eval.errors import CannotMeasure
from eco_eval.providers import pacer
from eco_eval.providers.failures import Throttled


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(pacer, "time", clock)
    return clock


@pytest.fixture
def run(clock, session, monkeypatch):
    """Makes calls to an endpoint that lets one through when `allows(times of those before)`. Gives times and 429s."""

    def calls(count, allows, retry_after=None):
        paced, answered, refused = pacer.Pacer("model", session, "judge"), [], []
        monkeypatch.setattr(paced._stopped, "wait", lambda seconds: setattr(clock, "now", clock.now + seconds + 1e-6))

        def send():
            clock.now += 0.01
            if not allows(answered):
                refused.append(clock.now)
                raise Throttled("HTTP 429", retry_after)
            answered.append(clock.now)

        for _ in range(count):
            paced.call(send)
        return [time - 1000 for time in answered], len(refused)

    return calls


@pytest.mark.parametrize("retry_after", [None, 60])
def test_a_quota_for_each_minute_is_waited_for_and_its_pace_is_learned(run, clock, retry_after, caplog):
    times, refused = run(120, lambda before: sum(time // 60 == clock.now // 60 for time in before) < 50, retry_after)
    assert len(times) == 120 and times[-1] < 165 + (retry_after or 0) and refused < 30
    assert times[-1] - times[-2] > 0.3
    assert caplog.text.count("quota of model is used up") == 1


def test_a_quota_that_refills_steadily_is_used_almost_whole(run, clock):
    times, refused = run(200, lambda before: len(before) < 10 + (clock.now - 1000) / 1.2)
    assert times[-1] < 1.1 * 190 * 1.2 and refused < 200


def test_a_stray_429_does_not_slow_the_calls_after_it(run):
    sent = iter(range(10**6))
    times, refused = run(900, lambda _: next(sent) % 10)
    assert times[-1] < 1000 * 0.01 + refused * pacer.FIRST_PAUSE + 1


def test_a_quota_that_does_not_come_back_stops_the_run(run, clock):
    with pytest.raises(CannotMeasure, match="throttled every call for 9"):
        run(1, lambda _: False)
