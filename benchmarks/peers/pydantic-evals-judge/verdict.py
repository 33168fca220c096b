"""Three repeats of a slow RAG system. It has no RAG metrics, so each is a rubric, or one question of a single call."""

import asyncio

from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import LLMJudge, StructuredJudge
from workloads import RAG_RUBRICS, rag_sample, slow_rag_system


def prepare(url, samples, at_once, in_one_call=False):
    model = OpenAIChatModel("stub", provider=OpenAIProvider(base_url=url, api_key="stub"))
    shown = {"model": model, "include_input": True, "include_expected_output": True}
    judges = [LLMJudge(rubric, assertion={"evaluation_name": name}, **shown) for name, rubric in RAG_RUBRICS.items()]
    cases = [Case(name=str(n), inputs=n, expected_output=rag_sample(n).reference) for n in range(samples)]
    dataset = Dataset(
        name="rag", cases=cases, evaluators=[StructuredJudge(RAG_RUBRICS, **shown)] if in_one_call else judges
    )

    async def evaluate():
        system = slow_rag_system(at_once)

        async def task(number):
            sample = await system(number)
            return {"question": sample.question, "answer": sample.answer, "contexts": sample.contexts}

        # A case holds its place while it is judged, so it takes more places than slots to keep both sides busy.
        report = await dataset.evaluate(task, repeat=3, max_concurrency=3 * at_once, progress=False)
        return sum(len(case.assertions) for case in report.cases)

    return lambda: asyncio.run(evaluate())
