"""A loopback server in a process of its own, which stands in for a judge and an HTTP target.

The judge for a tool is at `/TOOL/v1` (see `stub_judge`), and a target that answers in capitals at `/predict`.
"""

import asyncio
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import yaml


@contextmanager
def stub(latency, slots, spread=0):
    """Its URL. It serves `slots` requests at once, each after `latency` seconds. A `spread` makes that lognormal."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = [sys.executable, __file__, *map(str, (listener.fileno(), latency, slots, spread))]
        with subprocess.Popen(arguments, pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.kill()


@contextmanager
def step_seconds():
    """Gives the seconds of each of eco_eval's steps, by its label."""
    from eco_eval.progress import listening

    seconds = Counter()

    @contextmanager
    def stopwatch(task):
        started = time.perf_counter()
        yield
        seconds[task.label] += time.perf_counter() - started

    with listening(stopwatch):
        yield seconds


def timed_run(url, config, cases, files=None):
    """The scorecard, the seconds of each step, and the stub's counts, of a run on an empty home."""
    from eco_eval import api

    before = counts(url)
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, ECO_EVAL_HOME=f"{scratch}/home"):
        texts = {"ecosystem.yaml": yaml.safe_dump(config), "cases.jsonl": "\n".join(map(json.dumps, cases))}
        for name, text in (texts | (files or {})).items():
            Path(scratch, name).write_text(text)
        with step_seconds() as seconds:
            result = api.run(scratch)
    assert result.gate.decision == "pass", result.headline
    return result.scorecard, seconds, counts(url) - before


def counts(url):
    """The calls that the stub has been sent so far, and the characters of their prompts and replies."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/stats") as reply:
        return Counter(json.load(reply))


def _serve(listener, latency, slots, spread):
    from aiohttp import web
    from stub_judge import REPLIES

    seen, dice, turns, routes = Counter(), random.Random(0), asyncio.Semaphore(int(slots)), web.RouteTableDef()

    async def delayed(reply):
        async with turns:
            seen.update(busy_seconds=(seconds := float(latency) * dice.lognormvariate(0, float(spread))))
            await asyncio.sleep(seconds)
        return web.json_response(reply)

    @routes.post("/{tool}/v1/chat/completions")
    async def chat(request):
        body = await request.json()
        characters = sum(len(_text_of(message)) for message in body["messages"])
        seen.update(chat_calls=1, prompt_chars=characters)
        reply = REPLIES[request.match_info["tool"]](body)
        text = reply if isinstance(reply, str) else json.dumps(reply)
        seen.update(reply_chars=len(text))
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        if tools := body.get("tools"):
            function = {"name": tools[0]["function"]["name"], "arguments": text}
            choice["message"] |= {
                "content": None,
                "tool_calls": [{"id": "1", "type": "function", "function": function}],
            }
        usage = {"prompt_tokens": characters // 4, "completion_tokens": len(text) // 4}
        usage["total_tokens"] = sum(usage.values())
        return await delayed(
            {
                "id": "stub",
                "object": "chat.completion",
                "created": 1,
                "model": body["model"],
                "choices": [choice],
                "usage": usage,
            }
        )

    @routes.post("/{tool}/v1/embeddings")
    async def embeddings(request):
        texts = (await request.json())["input"]
        seen.update(embedding_calls=1)
        count = 1 if isinstance(texts, str) else len(texts)
        return await delayed({"data": [{"index": index, "embedding": [0.6, 0.8]} for index in range(count)]})

    @routes.post("/predict")
    async def predict(request):
        seen.update(predict_calls=1)
        return await delayed({"output": (await request.json())["input"].upper()})

    @routes.get("/stats")
    async def stats(request):
        return web.json_response(seen)

    app = web.Application()
    app.add_routes(routes)
    web.run_app(app, sock=socket.socket(fileno=int(listener)), print=None, access_log=None, backlog=1024)


def _text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
