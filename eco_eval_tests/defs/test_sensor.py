"""The sensor's ticks, with a clock that the test turns."""

import dagster as dg
import pytest

from eco_eval import api
from eco_eval.defs import build_definitions
from eco_eval.store.project import Project
from eco_eval_tests.daemon import Ticker

pytestmark = pytest.mark.slow


@pytest.fixture
def sensor(toy, instance, monkeypatch):
    return Ticker(build_definitions(toy.folder), instance, "toy", monkeypatch)


def test_it_waits_for_edits_to_settle_and_then_runs_once(toy, sensor):
    for upto in (91, 92, 93):
        toy.serve(upto=upto)
        assert "settle" in sensor.tick(after=20).skip_message
    (request,) = sensor.tick(after=31).run_requests
    assert request.partition_key == toy.plan.candidate.key and sensor.run(request).success
    assert "has been run" in sensor.tick(after=3600).skip_message


def test_edits_to_a_file_that_the_target_reads_settle_too_and_a_note_starts_nothing(toy, sensor):
    reads_prompt = "\nopen(os.path.join(os.path.dirname(__file__), 'prompt.txt')).read()\n"
    toy.write("prompt.txt", "Be kind.").write("app.py", (toy.folder / "app.py").read_text() + reads_prompt).evaluate()
    toy.write("notes.md", "To do")
    assert sensor.settled() is None
    for draft in ("Be", "Be brief", "Be very brief."):
        toy.write("prompt.txt", draft)
        assert "settle" in sensor.tick(after=20).skip_message
    assert sensor.run(sensor.tick(after=31).run_requests[0]).success and sensor.settled() is None


def test_a_finished_run_that_the_gate_does_not_count_is_not_paid_for_again(toy, sensor, monkeypatch):
    toy.write("app.py", (toy.folder / "app.py").read_text() + "\nos.environ.get('REGION')\n")
    with monkeypatch.context() as patch:
        patch.setenv("REGION", "set only where runs are launched")
        toy.configure("evaluation", sensor={"settle": 0}).evaluate()
    assert "does not accept" in sensor.tick().skip_message


@pytest.mark.parametrize("fault", ["threshold", "smoke"])
def test_a_no_is_not_tried_again(toy, sensor, fault):
    if fault == "smoke":
        toy.write("smoke.jsonl", '{"name": "s", "inputs": {"n": 0}, "expected": {"label": "never"}}')
    toy.serve(upto=10)
    assert not sensor.run(sensor.settled()).success
    assert sensor.settled() is None


def test_a_run_that_fails_to_launch_is_tried_three_times_until_the_next_edit(toy, sensor):
    assert [sensor.settled() is not None for _ in range(4)] == [True, True, True, False]
    assert "did not finish in 3 tries" in sensor.tick().skip_message
    toy.serve(upto=91)
    assert sensor.settled()


def test_a_killed_run_is_tried_again_and_a_live_or_canceled_one_is_not(toy, instance, sensor):
    def start():
        tags = {"dagster/partition": toy.plan.candidate.key}
        return instance.add_run(dg.DagsterRun("toy_eval", tags=tags, status=dg.DagsterRunStatus.STARTED))

    killed = start()
    assert sensor.settled() is None
    (Project.here().dagster_home / "attended").mkdir()
    (Project.here().dagster_home / "attended" / f"{killed.run_id}.0.lock").touch()
    assert sensor.settled() and instance.get_run_by_id(killed.run_id).is_failure
    instance.report_run_canceled(start())
    assert sensor.settled() is None and "canceled" in sensor.tick().skip_message


def test_a_day_of_edits_starts_only_so_many_runs(toy, sensor):
    toy.configure("evaluation", sensor={"runs_per_day": 2})
    assert [toy.serve(upto=upto) and sensor.settled() is not None for upto in (91, 92, 93)] == [True, True, False]
    assert sensor.tick(after=24 * 3600).run_requests


def test_a_run_of_too_many_calls_is_not_started(toy, sensor):
    toy.configure("evaluation", sensor={"max_calls": 299})
    assert sensor.settled() is None and "needs 300 calls" in sensor.tick().skip_message


def test_by_default_all_tries_together_stop_at_a_cost_of_five_and_a_person_can_finish(toy, sensor):
    toy.serve(upto=90, usage={"cost": 0.1}).configure("evaluation", concurrency=1)
    for _ in range(2):
        assert not sensor.run(sensor.settled()).success
    (run,) = toy.archive.run_ids()
    assert 45 <= len(list(toy.archive.store.replay(toy.archive.key(run, "outputs"), dict))) <= 55
    assert api.run(toy.folder).scorecard.evaluation == run


def test_an_unpriced_model_is_stopped_by_its_calls(toy, sensor, llm):
    toy.set_cases([{"name": f"c{n}", "inputs": {"question": f"Is {n} a number?"}} for n in range(40)])
    toy.configure(None, promotion=None).write(
        "app.py", "def decide(inputs):\n    return {'answer': inputs['question'], 'label': 'yes'}"
    )
    metrics = [{"id": "kind", "scorer": "rubric", "criteria": "It is kind."}]
    toy.configure("evaluation", metrics=metrics, judge=llm.config(), replicates=1, concurrency=1, smoke_set=None)
    toy.configure("evaluation", sensor={"max_calls": 40})
    assert not sensor.run(sensor.settled()).success
    assert 40 <= len(llm.chats) <= 42
