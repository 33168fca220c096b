"""The four RAG metrics through ragas's current API, which leaves the limit on concurrency to its caller."""

import asyncio
from statistics import mean

from openai import AsyncOpenAI
from ragas.embeddings import OpenAIEmbeddings
from ragas.llms import llm_factory
from ragas.metrics import collections
from workloads import rag_sample


def prepare(url, samples, at_once, replicates=1, correctness=False):
    client = AsyncOpenAI(base_url=url, api_key="stub")
    llm, embeddings = llm_factory("gpt-4o-mini", client=client), OpenAIEmbeddings(client=client)
    of_retrieval = ("user_input", "reference", "retrieved_contexts")
    metrics = [
        (collections.Faithfulness(llm=llm), ("user_input", "response", "retrieved_contexts")),
        (collections.AnswerRelevancy(llm=llm, embeddings=embeddings), ("user_input", "response")),
        (collections.ContextPrecision(llm=llm), of_retrieval),
        (collections.ContextRecall(llm=llm), of_retrieval),
    ]
    if correctness:
        # Of ragas's ways to score correctness with an LLM, this one takes the fewest calls.
        metrics.append((collections.AnswerAccuracy(llm=llm), ("user_input", "response", "reference")))
    rows = [_row(rag_sample(number, replicate)) for replicate in range(replicates) for number in range(samples)]
    turns = asyncio.Semaphore(at_once)

    async def score(metric, arguments):
        async with turns:
            return (await metric.ascore(**arguments)).value

    async def mean_score(metric, fields):
        scores = await asyncio.gather(*(score(metric, {field: row[field] for field in fields}) for row in rows))
        return metric.name, round(float(mean(scores)), 3)

    async def evaluate():
        return dict(await asyncio.gather(*(mean_score(*pair) for pair in metrics)))

    return lambda: asyncio.run(evaluate())


def _row(sample):
    return {
        "user_input": sample.question,
        "response": sample.answer,
        "reference": sample.reference,
        "retrieved_contexts": sample.contexts,
    }
