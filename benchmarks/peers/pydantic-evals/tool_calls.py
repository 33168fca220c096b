"""Tool calls in recorded transcripts. Its own `ToolCorrectness` reads live spans, so a plain evaluator stands in."""

from dataclasses import dataclass

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator
from workloads import calls_in, recorded_transcript


@dataclass
class SameCalls(Evaluator):
    async def evaluate(self, ctx):
        made = calls_in(ctx.output)
        return all((call["name"], call["arguments"]) in made for call in ctx.expected_output)


def prepare(transcripts):
    recorded = [recorded_transcript(number) for number in range(transcripts)]

    async def replay(number):
        return recorded[number][0]

    def evaluate():
        cases = [Case(name=str(n), inputs=n, expected_output=expected) for n, (_, expected) in enumerate(recorded)]
        dataset = Dataset(name="calls", cases=cases, evaluators=[SameCalls()])
        return round(dataset.evaluate_sync(replay, max_concurrency=16, progress=False).averages().assertions, 3)

    return evaluate
