"""Whole `eco-eval` processes on an instant target, beside pydantic-evals on the same cases."""

import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from peers import peer, print_rows, row, run_process
from workloads import shouting_cases

CONFIG = """
name: bench
target: {python: "app:shout"}
evaluation:
  golden_set: cases.jsonl
  smoke_set: smoke.jsonl
  metrics: [{id: exact, field: text, scorer: categorical}]
"""
APP = "def shout(inputs):\n    return {'text': inputs['text'].upper()}\n"
IN_PYTHON = f"""
import eco_eval
from workloads import shouting_cases
{APP}
cases = [dict(name=text, inputs=dict(text=text), expected=dict(text=right)) for text, right in shouting_cases(20_000)]
result = eco_eval.evaluate(shout, cases, [dict(id="exact", field="text", scorer="categorical")])
assert result.scorecard.metrics["exact"].median == 0.9
"""


def lay_out(folder, cases, prefix=""):
    folder.mkdir()
    lines = [
        json.dumps({"name": text, "inputs": {"text": text}, "expected": {"text": expected}}) + "\n"
        for text, expected in shouting_cases(cases)
    ]
    (folder / "cases.jsonl").write_text("".join(lines))
    (folder / "smoke.jsonl").write_text("".join(lines[1:6]))
    (folder / "ecosystem.yaml").write_text(CONFIG)
    (folder / "app.py").write_text(prefix + APP)
    return folder


def timed(*arguments, home=None):
    """Seconds and peak megabytes of one command, by default on an empty home."""
    with tempfile.TemporaryDirectory() as empty:
        command = [Path(sys.executable).with_name("eco-eval"), *arguments]
        return run_process(command, env=os.environ | {"ECO_EVAL_HOME": str(home or empty)})


def typical(times, *arguments):
    return [median(column) for column in zip(*(timed(*arguments) for _ in range(times)), strict=True)]


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        return [*large_runs(Path(scratch)), *start_up(Path(scratch))]


def large_runs(scratch):
    theirs = peer("pydantic-evals/exact_match", cases=20_000)
    assert theirs.result == {"trials": 60_000, "score": 0.9}
    wall, memory = theirs.process_seconds, theirs.megabytes
    for kind, prefix in (("async", "async "), ("sync", "")):
        seconds, used = typical(3, "run", lay_out(scratch / kind, 20_000, prefix))
        ours = f"{seconds:.1f} s ({wall / seconds:.1f}x), {used:.0f} MB"
        met = wall / seconds >= 5 and used <= memory
        peer_figure = f"pydantic-evals {wall:.1f} s, {memory:.0f} MB"
        yield row(f"`run`, 20,000 cases × 3, {kind} target", ours, peer_figure, "5x, no more memory", met)
    (script := scratch / "in_python.py").write_text(IN_PYTHON)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    quick, used = map(
        median, zip(*(run_process([sys.executable, script], env=environment) for _ in range(3)), strict=True)
    )
    ours = f"{quick:.1f} s ({wall / quick:.1f}x), {used:.0f} MB"
    yield row("`evaluate()`, 20,000 cases × 3", ours, peer_figure, "8x", wall / quick >= 8)
    longer, used = timed("run", lay_out(scratch / "huge", 200_000))
    met = longer <= 10 * seconds and used < 1024
    yield row("`run`, 200,000 cases × 3", f"{longer:.1f} s, {used:.0f} MB", "", "linear, under 1 GB", met)


def start_up(scratch):
    """The sides take turns, since a shared machine's speed drifts by more than these margins."""
    folder = lay_out(scratch / "small", 20)
    commands = (["run", folder], ["try", folder], ["--help"], ["check", folder], ["smoke", folder])
    turns = [
        [peer("pydantic-evals/exact_match", cases=20).process_seconds, *(timed(*command)[0] for command in commands)]
        for _ in range(7)
    ]
    wall, run, *quick = map(median, zip(*turns, strict=True))
    theirs = f"pydantic-evals {wall:.2f} s"
    ours = f"{run:.2f} s ({run / wall:.1f}x as long)"
    yield row("`run`, 20 cases × 3", ours, theirs, "within 2.5x", run <= 2.5 * wall)
    for command, seconds in zip(commands[1:], quick, strict=True):
        yield row(f"`{command[0]}`", f"{seconds:.2f} s ({wall / seconds:.1f}x)", theirs, "2x", wall / seconds >= 2)


if __name__ == "__main__":
    print_rows(measure())
