"""The peers' stub server in a process of its own, taught the shape of eco_eval's judge replies.

It gives both sides the same verdicts: 2 of 3 claims are supported, and contexts 1 and 3 of 5 are useful.
"""

import json
import os
import re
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
from peers import PEERS

sys.path.append(str(PEERS))


@contextmanager
def stub(latency, slots):
    """Its URL. It serves `slots` requests at once, each after `latency` seconds."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = [sys.executable, __file__, *map(str, (listener.fileno(), latency, slots))]
        with subprocess.Popen(arguments, pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.kill()


def timed_run(url, config, cases, files=None):
    """The scorecard, the seconds of each step by its label, and the stub's counts, of a run on an empty home."""
    from eco_eval import api
    from eco_eval.progress import listening

    seconds = Counter()

    @contextmanager
    def stopwatch(task):
        started = time.perf_counter()
        yield
        seconds[task.label] += time.perf_counter() - started

    before = _counts(url)
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, ECO_EVAL_HOME=f"{scratch}/home"):
        texts = {"ecosystem.yaml": yaml.safe_dump(config), "cases.jsonl": "\n".join(map(json.dumps, cases))}
        for name, text in (texts | (files or {})).items():
            Path(scratch, name).write_text(text)
        with listening(stopwatch):
            result = api.run(scratch)
    assert result.gate.decision == "pass", result.headline
    return result.scorecard, seconds, _counts(url) - before


def _counts(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/stats") as reply:
        return Counter({name: count for name, count in json.load(reply).items() if name != "kinds"})


def _judge(prompt, schema):
    from data import rag_sample

    task = json.loads(schema)["name"]
    texts = {name: text for name, _, text in re.findall(r"<(\w+) (\w{10})>\n(.*?)\n</\1 \2>", prompt, re.DOTALL)}
    if task == "relevance":
        question = rag_sample(int(re.search(r"SKU-(\d+)", prompt)[1]))["question"]
        return task, {"Q1": question, "Q2": question, "Q3": question, "evasive": "no"}
    # Each of the samples' claims starts with its tag. The judge check's lone one is supported only if it was copied.
    claims = [(key, claim) for key in texts if key[0] == "S" for claim in re.findall(r"SKU-.+?(?:\.|$)", texts[key])]
    copied = any(texts["S1"] in text for key, text in texts.items() if key[0] == "C")
    reply = {}
    for (key, claim), yes in zip(
        claims or [("S1", texts["S1"])], [len(claims) == 3 or copied, True, False], strict=False
    ):
        reply.setdefault(key, []).append({"claim": claim, "evidence": texts["C1"][:119], **_verdict(yes)})
    return task, reply | {f"C{n}": _verdict(n in (1, 3)) for n in range(1, 6) if task == "retrieval"}


def _verdict(yes):
    return {"reason": "The retrieved context was compared with this statement.", "verdict": "yes" if yes else "no"}


def _serve(listener, latency, slots):
    import stub as theirs
    from aiohttp import web

    theirs.judge = _judge
    settings = {"latency_ms": 1000 * float(latency), "slots": int(slots), "fault": "none", "fault_rate": 0, "sticky": 0}
    server, app = theirs.Stub(settings), web.Application()
    posts = {"/v1/chat/completions": server.chat, "/predict": server.predict}
    app.add_routes([*map(web.post, posts, posts.values()), web.get("/stats", server.stats)])
    web.run_app(app, sock=socket.socket(fileno=int(listener)), print=None, access_log=None, backlog=1024)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
