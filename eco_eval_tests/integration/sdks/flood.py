"""Sends traces of four spans, with random ids: `python flood.py http|grpc PORT TRACES KEY`."""

import sys
from importlib import import_module

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

PROTOCOL, PORT, TRACES, KEY = sys.argv[1:]
endpoint = f"http://127.0.0.1:{PORT}" + ("/v1/traces" if PROTOCOL == "http" else "")
exporters = import_module(f"opentelemetry.exporter.otlp.proto.{PROTOCOL}.trace_exporter")
provider = TracerProvider()
# With an odd size, most batches end in the middle of a trace.
batches = {"max_queue_size": 4 * int(TRACES), "max_export_batch_size": 509}
provider.add_span_processor(BatchSpanProcessor(exporters.OTLPSpanExporter(endpoint, timeout=120), **batches))
start = provider.get_tracer("shop").start_as_current_span

for number in range(int(TRACES)):
    asked = {
        "openinference.span.kind": "CHAIN",
        "input.value": f"Question {number}",
        "output.value": f"Answer {number}",
    }
    with start("ask", attributes=asked):
        for attributes in (
            {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": "A passage."},
            {"openinference.span.kind": "LLM", "llm.invocation_parameters": f'{{"api_key": "{KEY}"}}'},
            {"http.request.header.authorization": [f"Bearer {KEY}"]},
        ):
            with start("step", attributes=attributes):
                pass
provider.force_flush(600_000)
