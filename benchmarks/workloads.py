"""The inputs that eco_eval and its peers are both given. Peers import this, so it needs only the standard library."""

import asyncio
import json
import random
from collections import Counter
from typing import NamedTuple

VOCABULARY = (
    "parcel courier invoice account payment address voucher depot receipt order deposit branch "
    "arrives needs lists shows allows holds after before with without the each any"
)
USEFUL_CHUNKS = (0, 2)
MEDIAN_SECONDS, SPREAD = 0.25, 0.7
"""Of a call whose time is lognormal, as a model's roughly is."""
RAG_RUBRICS = {
    "faithfulness": "Every claim of the answer is supported by the contexts.",
    "answer_relevance": "The answer addresses the question.",
    "context_precision": "The contexts that help to answer the question come first.",
    "context_recall": "The contexts hold every fact of the reference.",
    "correctness": "The answer gives the facts of the reference.",
}


def shouting_cases(count):
    """Pairs of input and expected output. A target that returns its input in capitals gets nine in ten right."""
    return [(f"question {n}", f"QUESTION {n}" if n % 10 else "other") for n in range(count)]


class RagSample(NamedTuple):
    question: str
    chunks: list[list[str]]
    claims: list[str]
    reference_claims: list[str]

    @property
    def contexts(self):
        return [" ".join(sentences) for sentences in self.chunks]

    @property
    def answer(self):
        return " ".join(self.claims)

    @property
    def reference(self):
        return " ".join(self.reference_claims)


def rag_sample(number, replicate=0):
    """Five chunks of about 600 characters. Answer and reference each copy from two of them, and invent one sentence.

    So faithfulness and recall are 2/3, and precision is 5/6. Only the answer's invention differs between replicates.
    """

    def sentence(seed):
        words = " ".join(random.Random(f"{number} {seed}").choices(VOCABULARY.split(), k=30))
        return f"Item{number} {words}"[:120].rpartition(" ")[0] + "."

    chunks = [[sentence((chunk, line)) for line in range(5)] for chunk in range(5)]
    claims = [*(chunks[chunk][1] for chunk in USEFUL_CHUNKS), sentence(replicate)]
    reference = [*(chunks[chunk][1] for chunk in USEFUL_CHUNKS), sentence("reference")]
    return RagSample(f"How is Item{number} delivered and paid for?", chunks, claims, reference)


def uneven_seconds(seed):
    return MEDIAN_SECONDS * random.Random(f"latency {seed}").lognormvariate(0, SPREAD)


def slow_rag_system(at_once):
    """An async function from a case's number to its next sample, with this many slots."""
    slots, asked = asyncio.Semaphore(at_once), Counter()

    async def system(number):
        asked[number] += 1
        replicate = asked[number] - 1
        async with slots:
            await asyncio.sleep(uneven_seconds(f"{number} {replicate}"))
        return rag_sample(number, replicate)

    return system


def recorded_transcript(number):
    """Six tool calls in 15 messages, about 3 KB, with the calls that were expected. One in ten refunds too much."""
    calls = [{"name": "find_order", "arguments": {"order": f"A{number}-{line}"}} for line in range(5)]
    expected = [*calls, {"name": "refund", "arguments": {"order": f"A{number}-0", "amount": 98}}]
    made = [*calls, {"name": "refund", "arguments": {"order": f"A{number}-0", "amount": 98 if number % 10 else 980}}]
    messages = [{"role": "system", "content": VOCABULARY}, {"role": "user", "content": f"Refund order A{number}."}]
    for step, call in enumerate(made):
        id, function = f"call_{step}", {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        messages.append({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]})
        messages.append({"role": "tool", "tool_call_id": id, "content": json.dumps({"notes": VOCABULARY})})
    return [*messages, {"role": "assistant", "content": "It is refunded."}], expected


def calls_in(messages):
    """The name and arguments of each call, which the peers need taken out for them."""
    functions = [call["function"] for message in messages for call in message.get("tool_calls", ())]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


def shifted_numbers(rows):
    """A reference, and a window whose mean is a tenth of a standard deviation higher."""
    import numpy as np

    generator = np.random.default_rng(0)
    return generator.normal(0, 1, rows), generator.normal(0.1, 1, rows)


def shifted_embeddings(rows, width=384):
    """A reference, and a window of which a tenth is a new topic."""
    import numpy as np

    generator = np.random.default_rng(0)
    centre = generator.standard_normal(width, np.float32)
    reference, window = generator.standard_normal((2, rows, width), np.float32) + centre
    window[: rows // 10] += generator.standard_normal(width, np.float32)
    return reference, window
