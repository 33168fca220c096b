"""`ToolCorrectnessMetric` on recorded transcripts, in a plain loop, which is far quicker than `deepeval.evaluate`."""

from statistics import mean

from deepeval.metrics import ToolCorrectnessMetric
from deepeval.models import OpenAIModel
from deepeval.test_case import LLMTestCase, ToolCall, ToolCallParams
from workloads import calls_in, recorded_transcript


def prepare(transcripts):
    recorded = [recorded_transcript(number) for number in range(transcripts)]
    # The metric wants a model, and never calls it.
    unused = OpenAIModel("gpt-4o-mini", api_key="stub", base_url="http://127.0.0.1/v1")
    compared = [ToolCallParams.INPUT_PARAMETERS]
    metric = ToolCorrectnessMetric(model=unused, evaluation_params=compared, strict_mode=True, async_mode=False)

    def score(messages, expected):
        case = LLMTestCase(
            input=messages[1]["content"],
            actual_output=messages[-1]["content"],
            tools_called=[ToolCall(name=name, input_parameters=arguments) for name, arguments in calls_in(messages)],
            expected_tools=[ToolCall(name=call["name"], input_parameters=call["arguments"]) for call in expected],
        )
        return metric.measure(case, _show_indicator=False)

    return lambda: round(mean(score(*pair) for pair in recorded), 3)
