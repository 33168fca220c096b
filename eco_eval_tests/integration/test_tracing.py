"""Real tracing libraries send a real agent's spans to the real web app, told where by environment variables alone."""

import os
import subprocess
from pathlib import Path

import pytest

from eco_eval.store.project import Project
from eco_eval.web.server import applications_app, listen, running
from eco_eval_tests.integration.conftest import INSTALLED
from eco_eval_tests.traces import ANSWER, TOLD, order_model, read_traces, told

APP = Path(__file__).parent / "tracing/app.py"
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
    assert_is_traced(lay_out, [INSTALLED / "tracing/bin/python", APP, library, serve(order_model).url], settings)


def test_opentelemetry_instrument_with_its_default_of_grpc(lay_out, serve):
    def claude(request):
        is_first = len(request.json["messages"]) == 1
        asks = {"type": "tool_use", "id": "c", "name": "find_order", "input": {"order": "7"}}
        reply = {"id": "m", "type": "message", "role": "assistant", "usage": {"input_tokens": 1, "output_tokens": 1}}
        return reply | {"model": "small", "content": [asks if is_first else {"type": "text", "text": ANSWER}]}

    programs = INSTALLED / "tracing/bin"
    command = [programs / "opentelemetry-instrument", programs / "python", APP, "anthropic", serve(claude).url]
    assert_is_traced(lay_out, command, {"OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": "openai,threading"})


def assert_is_traced(lay_out, command, settings=None):
    folder = lay_out({"name": "shop", "monitoring": {"traffic": "traffic"}})
    with (
        listen("127.0.0.1", 0, "traces") as listener,
        running(applications_app(folder, Project.here().store, TOKEN), listener),
    ):
        exporter = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{listener.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{TOKEN}",
        }
        subprocess.run(command, env=os.environ | QUIET | exporter | (settings or {}), check=True, timeout=300)
    (file,) = (folder / "traffic").glob("*.jsonl")
    records, faults = read_traces(file)
    assert ([*map(told, records)], faults) == ([TOLD], []) and 0 < records[0].latency < 300
