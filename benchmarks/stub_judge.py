"""What the stub server's judge replies. Every tool gets the same verdicts, in the shape that its prompt asks for."""

import json
import re
import sys
from pathlib import Path

from workloads import USEFUL_CHUNKS, rag_sample

sys.path.append(str(Path(__file__).parents[1]))

REASON = "The statement was compared with the retrieved text."
SUPPORTED = (True, True, False)


def eco_eval_reply(request):
    """The tests' judge calls a sentence supported when a chunk holds it, which is how the samples are built."""
    from eco_eval_tests.fakes.llm import honest_judge

    return honest_judge(request)


def deepeval_reply(request):
    prompt, sample = _prompt_and_sample(request)
    schema = json.dumps(request.get("response_format") or "")
    if '"verdicts"' in schema:
        verdicts = [chunk in USEFUL_CHUNKS for chunk in range(5)] if "Precision" in schema else SUPPORTED
        return {"verdicts": [{"verdict": "yes" if verdict else "no", "reason": REASON} for verdict in verdicts]}
    facts = [sentence for chunk in sample.chunks for sentence in chunk]
    lists = {"truths": facts, "claims": sample.claims, "statements": sample.claims}
    if asked := {name: texts for name, texts in lists.items() if f'"{name}"' in schema}:
        return asked
    assert "evaluation steps" in prompt.lower(), f"The stub does not know this prompt: {prompt}"
    return {"score": 7, "reason": REASON}


def ragas_reply(request):
    """ragas puts the reply's schema in the system message."""
    prompt, sample = _prompt_and_sample(request)
    fields = set(re.findall(r'"(\w+)": \{', request["messages"][0]["content"]))
    if "rating" in fields:
        return {"rating": 2}
    if "noncommittal" in fields:
        return {"question": sample.question, "noncommittal": 0}
    if "classifications" in fields:
        return {"classifications": _verdicts(sample.reference_claims, "attributed")}
    if "statements" in fields:
        return {"statements": _verdicts(sample.claims, "verdict") if "verdict" in fields else sample.claims}
    assert "verdict" in fields, f"The stub does not know this prompt: {prompt}"
    return {"reason": REASON, "verdict": int(any(sample.contexts[chunk] in prompt for chunk in USEFUL_CHUNKS))}


def pydantic_reply(request):
    """Its judges give their verdict as a tool call."""
    fields = request["tools"][0]["function"]["parameters"]["properties"]
    return {name: {"string": REASON, "boolean": True, "number": 1}[field["type"]] for name, field in fields.items()}


def _verdicts(statements, field):
    pairs = zip(statements, SUPPORTED, strict=True)
    return [{"statement": statement, "reason": REASON, field: int(verdict)} for statement, verdict in pairs]


def _prompt_and_sample(request):
    prompt = json.dumps(request["messages"])
    return prompt, rag_sample(int(re.search(r"Item(\d+)", prompt)[1]))


REPLIES = {
    "eco_eval": eco_eval_reply,
    "deepeval": deepeval_reply,
    "ragas": ragas_reply,
    "pydantic": pydantic_reply,
    "inspect": lambda request: f"{REASON} GRADE: C",
}
