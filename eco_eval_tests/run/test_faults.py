import errno
import json
import resource
import signal
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.defs.instance import open_instance
from eco_eval.errors import StoreError
from eco_eval.store.project import Project
from eco_eval_tests.children import exit_codes, killed_at, spawn
from eco_eval_tests.daemon import wait_for
from eco_eval_tests.toy import APP, cases, eco_eval, start

pytestmark = pytest.mark.slow

WRITE = "eco_eval.store.local:LocalStore.write"
STALLS = """
import functools, time
transcript = functools.cache(lambda: open(__file__ + ".transcript", "a"))  # it is held open, as logging does
def decide(inputs, context, decide=decide):
    if context.run_mode != "offline":
        time.sleep(0.05)
        print(context.case, file=transcript(), flush=True)
    if inputs["n"] == 2 and context.run_mode != "offline":
        if os.environ.get("TOY_STALL"):
            open(os.environ["TOY_STALL"], "w").close()
            time.sleep(600)
    elif inputs["n"] == 1 and context.replicate == 1 and os.environ.get("TOY_STALL"):
        raise ConnectionError
    return decide(inputs, context)
"""


def test_after_kill_9_at_any_write_the_same_command_finishes_the_job(toy, monkeypatch, tmp_path):
    toy.set_cases(cases(10)).serve(upto=9)
    for step in count():
        monkeypatch.setenv("ECO_EVAL_HOME", str(tmp_path / f"home-{step}"))
        monkeypatch.setenv("TOY_CALLS", str(log := tmp_path / f"calls-{step}"))
        if exit_codes(spawn(killed_at, step, [WRITE], toy.evaluate)) == [0]:
            break
        if toy.archive.evaluation_ids():  # only the record of the decision was still to be written
            break
        assert not api.gate(toy.folder).gate.allow_deploy
        scorecard = toy.evaluate().scorecard
        assert (scorecard.replicates, scorecard.metrics["acc"].median) == (3, 0.9)
        assert list(Counter(log.read_text().splitlines()).values()) == [1] * 30
    assert step >= 7


@pytest.mark.parametrize(("stop", "exit_code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)])
def test_a_stopped_run_repeats_only_what_it_lacks(toy, monkeypatch, tmp_path, stop, exit_code):
    toy.set_cases(cases(3)).write("app.py", APP + STALLS).configure("evaluation", replicates=2, concurrency=1)
    monkeypatch.setenv("TOY_STALL", str(stalled := tmp_path / "stalled"))
    process = start("run", toy.folder, before="import signal; signal.signal(2, signal.default_int_handler)")
    wait_for(stalled.exists)
    process.send_signal(stop)
    _, err = process.communicate(timeout=60)
    assert process.returncode == exit_code and "Traceback" not in err
    monkeypatch.delenv("TOY_STALL")
    monkeypatch.setenv("TOY_CALLS", str(log := tmp_path / "calls"))
    assert api.run(toy.folder).scorecard.target_errors == 1  # a failed call is a result
    assert log.read_text().splitlines() == ["c002 0", "c002 1"]
    with open_instance(Project.here().dagster_home) as instance:
        assert [run.is_finished for run in instance.get_runs()] == [True, True]


def test_several_first_runs_at_once(toy):
    assert exit_codes(*(spawn(api.run, toy.folder) for _ in range(3))) == [0] * 3
    assert exit_codes(*(spawn(api.promote, toy.folder) for _ in range(2))) == [0] * 2
    assert [(move.stage, move.version, move.quality) for move in api.history("toy").moves] == [("prod", 1, 0.9)]


def test_a_disk_that_fills_mid_run_is_an_error_and_loses_nothing(toy, monkeypatch, tmp_path):
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (16_000, limit[1]))
    try:
        with pytest.raises(StoreError, match=r"Cannot write .*outputs"):
            toy.evaluate()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    monkeypatch.setenv("TOY_CALLS", str(log := tmp_path / "calls"))
    assert toy.evaluate().scorecard.metrics["acc"].median == 0.9
    assert 0 < len(log.read_text().splitlines()) < 200


def test_a_full_disk_leaves_no_half_written_record(toy, monkeypatch, store):
    def half(path, content, write=Path.write_bytes):
        write(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", half)
        with pytest.raises(StoreError, match="No space left"):
            toy.evaluate()
    assert store.keys("") == []


@pytest.mark.parametrize("folder", ["runs", "scorecards"])
@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "record": {"id', b'{"format": 1, "record": {}}'])
def test_a_corrupt_record_is_named_and_opens_no_gate(toy, store, folder, damage):
    toy.evaluate()
    store.write(key := store.keys(f"toy/{folder}")[0], damage)
    with pytest.raises(StoreError, match=f"{key} is corrupt"):
        api.gate(toy.folder)


def test_a_target_that_prints_cannot_spoil_the_json(toy):
    toy.write("app.py", APP + "\nprint('hello'); os.system('echo from a child')\n")
    done = eco_eval("run", toy.folder, "--json")
    assert done.returncode == 0 and "hello" in done.stderr and "from a child" in done.stderr
    assert json.loads(done.stdout)["gate"]["decision"] == "pass"
