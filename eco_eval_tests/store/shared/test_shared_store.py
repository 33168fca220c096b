"""Machines that share an S3 store."""

import os
import select
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import mlflow
import pytest

from eco_eval import api
from eco_eval.errors import StoreError
from eco_eval.promotion.agreement import aliases_of
from eco_eval.promotion.ledger import ledger_key, read_ledger
from eco_eval.promotion.mlflow_access import open_mlflow
from eco_eval.run.trial import trial_of
from eco_eval.store.project import Project
from eco_eval_tests.fakes.s3 import OUTAGE

pytestmark = pytest.mark.journey

# It says when it has read the champion, and then waits for leave to go on.
RACER = """
import sys
import mlflow
from eco_eval.plan.compile import compile_plan
from eco_eval.promotion import promote as promoting
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.project import Project
from eco_eval_tests.toy import plain_tracking

def assess_when_told(*arguments, assess=promoting.assess, **options):
    print("deciding", flush=True)
    input()
    return assess(*arguments, **options)

promoting.assess = assess_when_told
plan = compile_plan(load_ecosystem(sys.argv[1]))
print("ready", flush=True)
for _ in sys.stdin:
    print(promoting.promote(plan, Project.here().store, plain_tracking).stage, flush=True)
"""


@pytest.fixture(autouse=True)
def store(bucket, monkeypatch):
    monkeypatch.setenv("ECO_EVAL_STORE", f"{bucket}/store")
    return Project.here().store


@pytest.fixture
def mlflow_server(tmp_path_factory, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = f"-m mlflow server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///mlflow.db"
    server = subprocess.Popen(
        [sys.executable, *command.split()],
        cwd=tmp_path_factory.mktemp("mlflow"),
        env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        start_new_session=True,
    )
    try:
        while True:
            assert server.poll() is None
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.3)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url := f"http://127.0.0.1:{port}")
        yield mlflow.MlflowClient(url, url)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_run_gate_and_promote_each_start_from_an_empty_home(parity, bucket, mlflow_server, monkeypatch, tmp_path):
    def on_a_new_runner(command, right_below):
        name = f"{command.__name__}-{right_below}"
        monkeypatch.setenv("ECO_EVAL_HOME", str(tmp_path / name))
        return command(parity(name, right_below, golden_set=golden))

    golden = f"{bucket}/evaluations/parity/v1/cases.jsonl"
    api.golden_import(parity("source", 0) / "cases.jsonl", golden)
    assert on_a_new_runner(api.run, 60).gate.decision == "pass"
    assert on_a_new_runner(api.gate, 60).gate.decision == "pass"
    assert on_a_new_runner(api.promote, 60).stage == "prod"
    assert mlflow_server.get_model_version_by_alias("parity", "prod").version == "1"

    assert on_a_new_runner(api.run, 50).scorecard.metrics["accuracy"].verdict == "pass"
    assert [finding.kind for finding in on_a_new_runner(api.gate, 50).gate.findings] == ["regression"]
    assert on_a_new_runner(api.promote, 50).stage is None


@pytest.mark.parametrize("kind", ["local", "s3"])
def test_two_promotions_at_once_leave_the_better_champion(parity, registry, monkeypatch, kind):
    if kind == "local":
        monkeypatch.delenv("ECO_EVAL_STORE")
    store = Project.here().store
    folders = parity("good", 50), parity("better", 60)
    best = [api.run(folder).scorecard.candidate for folder in folders][-1]

    def tell(racer):
        print(file=racer.stdin, flush=True)

    def hear(racer):
        return racer.stdout.readline().strip()

    with open_mlflow(Project.here()) as client, ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": Path(__file__).parents[3]}
        good, better = (
            stack.enter_context(subprocess.Popen([sys.executable, "-c", RACER, each], **pipes)) for each in folders
        )
        assert [hear(good), hear(better)] == ["ready"] * 2
        for first, second, fate_of_the_second in [(good, better, "prod"), (better, good, "None")]:
            tell(first)
            assert hear(first) == "deciding"
            tell(second)
            has_read_the_champion, _, _ = select.select([second.stdout], [], [], 0.5)
            tell(first)
            assert [hear(first), hear(second)] == ["prod", "deciding"]
            tell(second)
            assert (hear(second), has_read_the_champion) == (fate_of_the_second, [])
            champion = read_ledger(store, "parity").champion
            assert (champion.candidate, champion.version) == (best, aliases_of(client, "parity")["prod"])
            store.delete(ledger_key("parity"))
            client.delete_registered_model("parity")


def test_s3_going_down_is_an_error_and_never_no_champion(parity, monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    api.run(champion := parity("champion", 60))
    api.promote(champion)
    challenger = parity("challenger", 50, gate="warn")

    def cut_off_s3_at_the_first_output(*arguments):
        OUTAGE[:] = ["/"]
        return trial_of(*arguments)

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="S3 answered 503"):
        patch.setattr("eco_eval.run.calling.trial_of", cut_off_s3_at_the_first_output)
        api.run(challenger)
    # Then only the champion's record is out of reach.
    OUTAGE[:] = [ledger_key("parity")]
    for command in (api.run, api.gate, api.promote):
        with pytest.raises(StoreError, match=r"registry\.json: S3 answered 503"):
            command(challenger)
    OUTAGE.clear()
    recovered = api.run(challenger)
    assert (recovered.scorecard.replicates, [each.kind for each in recovered.gate.findings]) == (3, ["regression"])
