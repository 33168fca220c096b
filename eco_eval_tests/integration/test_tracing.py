"""Real tracing libraries send a real agent's spans to the real web app, told where by environment variables alone."""

import os
import subprocess
from pathlib import Path

import pytest

from eco_eval.web.app import create_app
from eco_eval.web.workspace import Workspace
from eco_eval_tests.integration.conftest import INSTALLED
from eco_eval_tests.traces import TOLD, order_model, read_traces, told
from eco_eval_tests.web.conftest import Site

TOKEN = "a-token-for-this-test"
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": "", "TRACELOOP_TELEMETRY": "false"}


@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("opentelemetry", {CAPTURE: "true"}),
        ("opentelemetry", LATEST | {CAPTURE: "span_only"}),
        ("opentelemetry", LATEST | {CAPTURE: "event_only"}),
        ("openllmetry", {}),
        ("openinference", {}),
        ("strands", {}),
        ("strands", LATEST),
        ("mlflow", {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}),
        ("openinference", {"OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}),
    ],
)
def test_a_trace_becomes_one_record_with_its_tool_call(lay_out, serve, library, settings):
    folder, model = lay_out({"name": "shop", "monitoring": {"traffic": "traffic"}}), serve(order_model)
    site = Site(create_app(Workspace(folder, model.url, model.url), TOKEN))
    exporter = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{site.port}",
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{TOKEN}",
    }
    command = [INSTALLED / "tracing/bin/python", Path(__file__).parent / "tracing/app.py", library, model.url]
    try:
        subprocess.run(command, env=os.environ | QUIET | exporter | settings, check=True, timeout=300)
    finally:
        site.stop()
    (file,) = (folder / "traffic").iterdir()
    records, faults = read_traces(file)
    assert ([*map(told, records)], faults) == ([TOLD], []) and 0 < records[0].latency < 300
