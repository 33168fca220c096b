"""Runs other tools on the same work as eco_eval, and prints the two sides as a table.

Each folder here is one peer: its pinned requirements, and a script for each kind of work. A script has a function
`prepare(**options)`, which builds the inputs and returns the function to time. Scripts can import `workloads`.
A peer's environment is built on first use, and kept. To change its versions, edit its `requirements.in`, and run
`uv pip compile --no-header --no-annotate requirements.in -o requirements.txt`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
SCRATCH = Path(tempfile.gettempdir(), "eco-eval-bench")
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_UPDATE_WARNING_OPT_IN": "0",
    "ERROR_REPORTING": "NO",
    "EVIDENTLY_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "ITERATIVE_DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "RAGAS_DO_NOT_TRACK": "true",
}


class Measured(NamedTuple):
    seconds: float
    """Of the timed function alone, without imports and preparation."""
    process_seconds: float
    megabytes: float
    result: Any
    """What the timed function returned. Check it, so that both sides are known to have done the same work."""


def peer(script, **options):
    """Run a script such as "deepeval/rag" once, in an empty folder, with none of this process's variables or keys."""
    python = python_of(script.partition("/")[0])
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "measured.json")
        environment = NO_TELEMETRY | {"HOME": folder, "PYTHONPATH": str(HERE.parent), "PATH": os.defpath}
        command = [python, "-P", HERE / "stopwatch.py", HERE / f"{script}.py", json.dumps(options), report]
        whole_process = run_process(command, cwd=folder, env=environment)
        seconds, result = json.loads(report.read_text())
    return Measured(seconds, *whole_process, result)


def run_process(command, **options):
    """The seconds and peak megabytes of a command, which must succeed."""
    with tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status != 0:
            errors.seek(0)
            raise RuntimeError(f"{command} failed:\n{errors.read()[-4000:]}")
    return seconds, usage.ru_maxrss / 1024


def python_of(name):
    """The interpreter of a peer's own environment, which is built again only when its requirements change."""
    venv, requirements = SCRATCH / "venvs" / name, HERE / name / "requirements.txt"
    python, installed = venv / "bin" / "python", venv / requirements.name
    if not (installed.exists() and installed.read_text() == requirements.read_text()):
        print(f"Installing {name} in {venv}", file=sys.stderr)
        uv = Path(sys.executable).with_name("uv")
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, venv], check=True)
        subprocess.run([uv, "pip", "sync", "-q", "--compile-bytecode", "--python", python, requirements], check=True)
        installed.write_text(requirements.read_text())
    return python


def row(work, ours, theirs, target, met):
    return {"work": work, "ours": ours, "peer": theirs, "target": target, "met": met}


def print_rows(rows):
    """As a Markdown table, each row when it is ready."""
    print("| Work | eco_eval | Peer or floor | Target | Met |\n|---|---|---|---|---|")
    for found in rows:
        cells = [*(found[key] for key in ("work", "ours", "peer", "target")), "yes" if found["met"] else "**no**"]
        print("|", " | ".join(cells), "|", flush=True)
