"""Its tool-call checks on recorded transcripts. They read spans, so each recorded call is replayed as one."""

import json

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import ArgumentCorrectness, ToolCorrectness
from workloads import calls_in, recorded_transcript


def prepare(transcripts):
    trace.set_tracer_provider(TracerProvider())
    span, recorded = (
        trace.get_tracer("replay").start_as_current_span,
        list(map(recorded_transcript, range(transcripts))),
    )

    async def replay(number):
        with span("invoke_agent", attributes={"gen_ai.operation.name": "invoke_agent"}):
            for name, arguments in calls_in(recorded[number][0]):
                attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": json.dumps(arguments)}
                with span(f"execute_tool {name}", attributes=attributes):
                    pass

    def checks(expected):
        """Only the refund's arguments are compared, which is less than eco_eval does."""
        return [
            ToolCorrectness([call["name"] for call in expected]),
            ArgumentCorrectness("refund", expected[-1]["arguments"]),
        ]

    def evaluate():
        cases = [Case(name=str(n), inputs=n, evaluators=checks(expected)) for n, (_, expected) in enumerate(recorded)]
        report = Dataset(name="calls", cases=cases).evaluate_sync(replay, max_concurrency=16, progress=False)
        return sum(all(each.value for each in case.assertions.values()) for case in report.cases) / len(report.cases)

    return evaluate
