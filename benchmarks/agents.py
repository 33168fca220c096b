"""Conversations held at once, and recorded transcripts scored beside pydantic-evals and DeepEval."""

import json
import math
import tempfile
import time
from pathlib import Path
from statistics import mean

from peers import peer, print_rows, row
from runs import timed
from workloads import recorded_transcript

from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample
from eco_eval.scorers.trajectory import Trajectory

CONVERSATIONS, TURNS, SECONDS, AT_ONCE = 200, 5, 0.1, 16
TRANSCRIPTS = 10_000
APP = """
import asyncio, time

def reply(inputs, context):
    time.sleep(context.serving["seconds"])
    return {"answer": "OK"}

async def reply_async(inputs, context):
    await asyncio.sleep(context.serving["seconds"])
    return {"answer": "OK"}
"""


def lay_out(folder, target, metric, files, seconds=0):
    folder.mkdir()
    evaluation = {"golden_set": "cases.jsonl", "replicates": 1, "concurrency": AT_ONCE, "metrics": [metric]}
    config = {"name": "bench", "target": target, "serving": {"seconds": seconds}, "evaluation": evaluation}
    (folder / "ecosystem.yaml").write_text(json.dumps(config))
    (folder / "app.py").write_text(APP)
    for name, rows in files.items():
        (folder / name).write_text("".join(json.dumps(each) + "\n" for each in rows))
    return folder


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        return [*conversations(Path(scratch)), *transcripts(Path(scratch))]


def conversations(scratch):
    """Start-up is the same command on one conversation with an instant target."""
    case = {"conversation": {"turns": ["Hi"] * TURNS}, "expected": {"answer": "OK"}}

    def run(name, function, count, seconds):
        files = {"cases.jsonl": [case | {"name": str(number)} for number in range(count)]}
        return timed(
            "run", lay_out(scratch / name, {"python": f"app:{function}"}, {"scorer": "contains"}, files, seconds)
        )[0]

    start_up, ideal = run("one", "reply", 1, 0), math.ceil(CONVERSATIONS / AT_ONCE) * TURNS * SECONDS
    for kind, function in (("sync", "reply"), ("async", "reply_async")):
        ratio = ((seconds := run(kind, function, CONVERSATIONS, SECONDS)) - start_up) / ideal
        yield row(
            f"{CONVERSATIONS} conversations of {TURNS} turns at {SECONDS * 1000:.0f} ms, {AT_ONCE} at once, {kind}",
            f"{seconds:.1f} s ({ratio:.2f}x the ideal)",
            f"ideal {ideal:.1f} s, start-up {start_up:.1f} s",
            "within 1.2x",
            ratio <= 1.2,
        )


def transcripts(scratch):
    folders = {"pydantic-evals": "pydantic-evals-spans", "DeepEval": "deepeval"}
    peers = {name: peer(f"{folder}/tool_calls", transcripts=TRANSCRIPTS) for name, folder in folders.items()}
    recorded = [recorded_transcript(number) for number in range(TRANSCRIPTS)]

    scorer, started = Trajectory(id="trajectory", match="any_order"), time.perf_counter()
    samples = (Sample(Case("", {}, {"trajectory": calls}), {"messages": messages}) for messages, calls in recorded)
    score, scoring = round(mean(scorer.score(sample).value for sample in samples), 3), time.perf_counter() - started
    assert {score, *(measured.result for measured in peers.values())} == {0.9}

    files = {
        "cases.jsonl": [
            {"name": str(n), "inputs": {}, "expected": {"trajectory": pair[1]}} for n, pair in enumerate(recorded)
        ],
        "outputs.jsonl": [{"name": str(n), "messages": pair[0]} for n, pair in enumerate(recorded)],
    }
    metric = {"scorer": "trajectory", "match": "any_order"}
    whole, _ = timed("run", lay_out(scratch / "recorded", {"recorded": "outputs.jsonl"}, metric, files))
    for work, ours, field in (("Scoring", scoring, "seconds"), ("`run`, whole process, on", whole, "process_seconds")):
        theirs = {name: getattr(measured, field) for name, measured in peers.items()}
        ratio = min(theirs.values()) / ours
        figures = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in theirs.items())
        yield row(
            f"{work} {TRANSCRIPTS:,} recorded transcripts", f"{ours:.2f} s ({ratio:.1f}x)", figures, "3x", ratio >= 3
        )


if __name__ == "__main__":
    print_rows(measure())
