"""An OpenAI-compatible endpoint on loopback: the `llm` fixture.

Set `llm.reply` to a function of the request's JSON. It gives the model's text, an object to send as that text,
a `CutOff`, or a whole `Response`. By default the model is `honest_judge`.
"""

import json
import re
import zlib

import pytest

from eco_eval_tests.fakes.server import Response, Server

DIMENSIONS = 64


class CutOff(str):
    """Text that ended at the token limit."""


class FakeLlm(Server):
    def __init__(self):
        super().__init__(self._handle)
        self.base_url = f"{self.url}/v1"
        self.reply = honest_judge
        self.revision = None
        """The model that replies, if it is not the one asked for."""

    @property
    def chats(self):
        """The JSON of every chat request."""
        return [request.json for request in self.requests if request.path.endswith("/chat/completions")]

    def config(self, model="fake-judge", **settings):
        return {"model": model, "base_url": self.base_url, **settings}

    def _handle(self, request):
        body = request.json
        if request.path.endswith("/embeddings"):
            return {"data": [{"index": i, "embedding": _embed(text)} for i, text in enumerate(body["input"])]}
        if isinstance(reply := self.reply(body), Response):
            return reply
        text = reply if isinstance(reply, str) else json.dumps(reply)
        ending = "length" if isinstance(reply, CutOff) else "stop"
        return {
            "model": self.revision or body["model"],
            "choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": ending}],
            "usage": {"prompt_tokens": len(prompt_of(body)) // 4, "completion_tokens": len(text) // 4},
        }


def error(status, message="", **headers):
    return Response({"error": {"message": message}}, status, headers)


def prompt_of(body):
    return "".join(str(message.get("content") or "") for message in body["messages"])


def texts_of(body):
    """The fenced texts of a judge's prompt, by name."""
    found = re.findall(r"<(\w+) (\w{10})>\n(.*?)\n</\1 \2>", body["messages"][-1]["content"], re.DOTALL)
    return {name: text for name, _, text in found}


def task_of(body):
    """support, retrieval, relevance, correctness, support_and_correctness or grade."""
    texts, instructions = texts_of(body), body["messages"][0]["content"]
    if "R1" in texts:
        return "support_and_correctness" if "S1" in texts else "correctness"
    if "answer" in texts:
        return "grade" if "question" in texts else "relevance"
    return "retrieval" if '"contexts"' in instructions else "support"


def honest_judge(body):
    """A sentence is supported when a context holds it, and an answer is good when it holds the reference."""
    texts, task = texts_of(body), task_of(body)
    if task == "relevance":
        return dict.fromkeys(["Q1", "Q2", "Q3"], texts["answer"]) | {"evasive": "no"}
    if task == "grade":
        return _verdict(texts.get("reference", "") in texts["answer"])
    contexts, sentences, references = ({name: t for name, t in texts.items() if name[0] == letter} for letter in "CSR")
    reply = {}
    if sentences:
        reply["claims"] = [
            {"sentence": name, "claim": text, "evidence": text} | _verdict(any(text in c for c in contexts.values()))
            for name, text in sentences.items()
        ]
    if task == "retrieval":
        reply["contexts"] = [
            {"context": name} | _verdict(any(part in text for part in sentences.values()) or not sentences)
            for name, text in contexts.items()
        ]
    if references:
        given = next((text for text in references.values() if text in texts["answer"]), "")
        fact = {"fact": given or texts["R1"], "evidence": given, "verdict": "found" if given else "missing"}
        reply |= {"facts": [fact], "guesses": "no"}
    return reply


def _verdict(yes):
    return {"reason": "It is there." if yes else "It is not there.", "verdict": "yes" if yes else "no"}


def _embed(text):
    vector = [0.0] * DIMENSIONS
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    return vector


@pytest.fixture
def llm():
    with FakeLlm() as server:
        yield server
