"""Vercel's AI SDK, and a flood from OpenTelemetry's own exporters, against the real receiver."""

import shutil
import subprocess
import time
from itertools import chain
from pathlib import Path

import pytest

from eco_eval.monitoring.state import read_refusals
from eco_eval_tests.integration.conftest import INSTALLED
from eco_eval_tests.integration.test_tracing import assert_is_traced
from eco_eval_tests.traces import order_model, read_traces
from eco_eval_tests.web.test_receiver import free_port, only_traces

HERE = Path(__file__).parent
TRACES, KEY = 25_000, "sk-proj-0aB1cD2eF3gH4iJ5kL6mN7oP"


@pytest.mark.parametrize("how", ["generate", "stream"])
def test_a_trace_of_vercels_sdk_becomes_one_record(lay_out, serve, how):
    assert_is_traced(
        lay_out, ["node", shutil.copy(HERE / "vercel.js", INSTALLED / "node"), serve(order_model).url, how]
    )


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_100_000_spans_across_a_broken_config_and_a_restart(lay_out, store, protocol):
    folder, port = lay_out({"name": "shop", "monitoring": {"traffic": "traffic"}}), free_port()
    command = [INSTALLED / "tracing/bin/python", HERE / "flood.py", protocol, str(port), str(TRACES), KEY]

    def wait_for(megabytes):
        while sum(file.stat().st_size for file in folder.glob("traffic/*")) < megabytes * 2**20:
            assert sender.poll() is None
            time.sleep(0.05)

    with only_traces(folder, port) as server:
        sender = subprocess.Popen(command)
        wait_for(10)
        (folder / "ecosystem.yaml").write_text("name: [")
        wait_for(20)
        server.kill()
    with only_traces(folder, port):
        assert sender.wait(600) == 0
    files = list(folder.glob("traffic/*.jsonl"))
    records, faults = ([*chain(*found)] for found in zip(*map(read_traces, files), strict=True))
    assert sorted(record.query for record in records) == sorted(f"Question {n}" for n in range(TRACES))
    assert all(
        record.answer == record.query.replace("Question", "Answer") and record.has_contexts for record in records
    )
    assert (faults, read_refusals(store, "shop")) == ([], None)
    assert not any(KEY.encode() in file.read_bytes() for file in files)
