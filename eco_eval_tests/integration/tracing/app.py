"""An agent with one tool, traced by a real library: `python app.py LIBRARY MODEL_URL`. It has no code of eco_eval's."""

import json
import sys
from pkgutil import resolve_name

import openai
from opentelemetry import trace

LIBRARY, MODEL_URL = sys.argv[1:]
QUESTION = "Where is order 7?"
INSTRUMENTATIONS = {
    "opentelemetry": "opentelemetry.instrumentation.openai_v2",
    "openllmetry": "opentelemetry.instrumentation.openai",
    "openinference": "openinference.instrumentation.openai",
}


def find_order(order: str) -> str:
    """Look an order up."""
    return f"Order {order} was shipped on Monday."


def answer(question, tool=find_order):
    client, messages = openai.OpenAI(base_url=MODEL_URL, api_key="none"), [{"role": "user", "content": question}]
    while (reply := client.chat.completions.create(model="small", messages=messages).choices[0].message).tool_calls:
        (call,) = reply.tool_calls
        result = {"role": "tool", "tool_call_id": call.id, "content": tool(**json.loads(call.function.arguments))}
        messages += [reply.model_dump(exclude_none=True), result]
    return reply.content


def with_an_instrumentation():
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    traces, logs = TracerProvider(), LoggerProvider()
    traces.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    resolve_name(INSTRUMENTATIONS[LIBRARY]).OpenAIInstrumentor().instrument(
        tracer_provider=traces, logger_provider=logs
    )
    with traces.get_tracer("shop").start_as_current_span("POST /ask"):
        answer(QUESTION)


def with_strands():
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel
    from strands.telemetry import StrandsTelemetry

    StrandsTelemetry().setup_otlp_exporter()
    model = OpenAIModel(client_args={"base_url": MODEL_URL, "api_key": "none"}, model_id="small")
    Agent(model=model, tools=[tool(find_order)], callback_handler=None)(QUESTION)


def with_mlflow():
    import mlflow

    mlflow.openai.autolog()
    traced_tool = mlflow.trace(find_order, span_type="TOOL")
    mlflow.trace(lambda question: answer(question, traced_tool), name="answer")(QUESTION)


def with_anthropic():
    """`opentelemetry-instrument` sets up the tracing."""
    import anthropic

    client, messages = anthropic.Anthropic(base_url=MODEL_URL, api_key="none"), [{"role": "user", "content": QUESTION}]
    with trace.get_tracer("shop").start_as_current_span("POST /ask"):
        while (
            block := client.messages.create(model="small", max_tokens=9, messages=messages).content[0]
        ).type != "text":
            result = {"type": "tool_result", "tool_use_id": block.id, "content": find_order(**block.input)}
            messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]


{"strands": with_strands, "mlflow": with_mlflow, "anthropic": with_anthropic}.get(LIBRARY, with_an_instrumentation)()
