"""The four RAG metrics, at DeepEval's thriftiest: no calls for reasons, no result cache, and one HTTP client."""

import asyncio
from statistics import mean

import deepeval
from deepeval import metrics
from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig
from deepeval.models import OpenAIModel
from deepeval.test_case import LLMTestCase
from openai import DefaultAsyncHttpxClient
from workloads import rag_sample, slow_rag_system


def prepare(url, samples, at_once, replicates=1, correctness=False, slow_system=False):
    """DeepEval scores outputs that exist already, so a slow system is called first."""
    judge = OpenAIModel("gpt-4o-mini", api_key="stub", base_url=url, async_http_client=DefaultAsyncHttpxClient())
    kinds = (
        metrics.FaithfulnessMetric,
        metrics.AnswerRelevancyMetric,
        metrics.ContextualPrecisionMetric,
        metrics.ContextualRecallMetric,
    )
    chosen = [kind(model=judge, include_reason=False) for kind in kinds]
    if correctness:
        chosen.append(_correctness(judge))
    cases = [_case(rag_sample(number, replicate)) for replicate in range(replicates) for number in range(samples)]

    async def call_the_system():
        system = slow_rag_system(at_once)
        return list(map(_case, await asyncio.gather(*map(system, [*range(samples)] * replicates))))

    def evaluate():
        outcome = deepeval.evaluate(
            asyncio.run(call_the_system()) if slow_system else cases,
            chosen,
            async_config=AsyncConfig(max_concurrent=at_once),
            cache_config=CacheConfig(write_cache=False),
            display_config=DisplayConfig(show_indicator=False, print_results=False, inspect_after_run=False),
        )
        scores = [score for case in outcome.test_results for score in case.metrics_data]
        return {name: round(mean(s.score for s in scores if s.name == name), 3) for name in {s.name for s in scores}}

    return evaluate


def _case(sample):
    return LLMTestCase(
        input=sample.question,
        actual_output=sample.answer,
        expected_output=sample.reference,
        retrieval_context=sample.contexts,
    )


def _correctness(judge):
    """DeepEval scores correctness with G-Eval. Giving it the steps saves the call that would write them."""
    from deepeval.test_case import SingleTurnParams

    return metrics.GEval(
        name="Correctness",
        evaluation_steps=["Check that the actual output gives the facts of the expected output, and contradicts none."],
        evaluation_params=[SingleTurnParams.ACTUAL_OUTPUT, SingleTurnParams.EXPECTED_OUTPUT],
        model=judge,
    )
