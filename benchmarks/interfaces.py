"""Every feature through each way of calling it, at a usual size and at ten times that.

    python benchmarks/interfaces.py [CASES ...]

The system routes CLINC150's queries (Larson et al. 2019, read from ECO_EVAL_DATA) with an uneven latency of a few
milliseconds. Each interface goes through the same release, in a home of its own. A day has two records for each case.
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx2
from judge_data import DATA

from eco_eval import api
from eco_eval.defs import build_definitions
from eco_eval.defs.instance import open_instance
from eco_eval.store.project import Project

SIZES, PORT = (500, 5000), 24100
YESTERDAY = datetime.now(UTC).date() - timedelta(1)
CONFIG = """
name: bench
target: {python: "app:route"}
serving: {slips: SLIPS, prompt: "Name the intent."}
variants: {slips: [5, 10, 20]}
routing: {modes: {careful: {slips: 5}, hasty: {slips: 20}}}
optimize: {proposer: {python: "app:propose"}, rounds: 1, proposals: 2}
promotion: {quality: intent}
monitoring: {traffic: traffic/}
evaluation:
  golden_set: cases.jsonl
  smoke_set: smoke.jsonl
  concurrency: 32
  sensor: {settle: 3600}
  judge: {model: local}
  metrics: [{id: intent, field: lane, scorer: categorical}, {id: domain, field: domain, scorer: categorical}]
  online: {baseline_sample_rate: 0.01, always_eval_when: [thumbs_down], thresholds: {}}
"""
APP = """
import json, random, time, zlib
from pathlib import Path

KNOWN = json.loads(Path(__file__).with_name("known.json").read_text())

def route(inputs, context):
    time.sleep(random.lognormvariate(-6, 0.7))
    slips = zlib.crc32(inputs["query"].encode()) % 100 < context.serving["slips"] - len(context.serving["prompt"]) // 20
    return {"lane": "oos", "domain": "oos"} if slips and context.run_mode != "offline" else KNOWN[inputs["query"]]

def propose(request):
    return "Name the intent of the query, and take care. " * random.randint(1, 9)
"""


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def lay_out(folder, size):
    rows = [*map(json.loads, (DATA / "routing_clinc150.jsonl").read_bytes().splitlines())]
    rows = [*{row["text"].lower(): row for row in rows}.values()]
    (dice := random.Random(28)).shuffle(rows)
    known = {row["text"]: {"lane": row["intent"], "domain": row["domain"]} for row in rows[:size]}
    cases = [{"name": f"q{n}", "inputs": {"query": text}, "expected": known[text]} for n, text in enumerate(known)]
    write_lines(folder / "cases.jsonl", cases)
    write_lines(folder / "smoke.jsonl", cases[:3])
    (folder / "known.json").write_text(json.dumps(known))
    (folder / "app.py").write_text(APP)
    for day in (YESTERDAY - timedelta(back) for back in range(8)):
        records = [record_of(row, day, dice) for row in dice.sample(rows, 2 * size)]
        write_lines(folder / "traffic" / f"{day}.jsonl", records)
    with (folder.parent / "export.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("question", "answer"), *((text, each["lane"]) for text, each in known.items())])
    labelled = (DATA / "faithfulness_begin_wow.jsonl").read_bytes().splitlines(keepends=True)
    (folder.parent / "labelled.jsonl").write_bytes(b"".join(dice.sample(labelled, size // 10)))


def record_of(row, day, dice):
    answer = f"The {row['domain']} team handles {row['intent'].replace('_', ' ')}."
    return {
        "id": f"{dice.getrandbits(64):x}",
        "timestamp": f"{day}T{dice.randrange(24):02}:{dice.randrange(60):02}:{dice.randrange(60):02}Z",
        "query": row["text"],
        "answer": answer,
        "contexts": [{"text": answer, "score": dice.betavariate(5, 2)}],
        "latency": dice.lognormvariate(0, 0.7),
        "feedback": dice.choices(["up", "down", None], [10, 1, 89])[0],
    }


def features(folder):
    """In the order of a release: a command's arguments, the Python call, the Dagster job and the REST request."""
    export, labelled, out = (folder.parent / name for name in ("export.csv", "labelled.jsonl", "out"))
    return {
        "check": (["check", folder], lambda: api.check(folder), None, None),
        "smoke": (["smoke", folder], lambda: api.smoke(folder), None, None),
        "try": (["try", folder], lambda: api.try_cases(folder), None, None),
        "run": (["run", folder], lambda: api.run(folder), "eval", "JOB runs/_eval"),
        "gate": (["gate", folder], lambda: api.gate(folder), None, "GET deploy-check"),
        "runs": (["runs", folder], lambda: api.runs(folder), None, "GET runs"),
        "cases --failed": (
            ["cases", folder, "--failed"],
            lambda: api.cases(folder, failed=True),
            None,
            "GET runs/_eval/cases?where=failed",
        ),
        "show": (["show", folder, "q7"], lambda: api.show(folder, "q7"), None, None),
        "compare": (
            ["compare", folder, "champion", "current"],
            lambda: api.compare(folder, "champion", "current"),
            None,
            None,
        ),
        "report": (["report", folder], lambda: api.report(folder), None, "GET report"),
        "baseline": (
            ["baseline", folder, "--out", f"{out}.json"],
            lambda: api.baseline(folder, f"{out}.json"),
            None,
            None,
        ),
        "promote": (["promote", folder], lambda: api.promote(folder), "promote", "POST promote"),
        "history": (["history", "bench"], lambda: api.history("bench"), None, "GET history"),
        "config": (["config", "bench"], lambda: api.config("bench"), None, "GET config"),
        "rollback": (["rollback", "bench"], lambda: api.rollback("bench"), None, "POST rollback"),
        "sweep": (["sweep", folder], lambda: api.sweep(folder), "sweep", "JOB jobs/sweep"),
        "routing": (
            ["routing", folder, "--out", out],
            lambda: api.routing(folder, out=out),
            "routing",
            "JOB jobs/routing",
        ),
        "optimize": (["optimize", folder], lambda: api.optimize(folder), "optimize", "JOB jobs/optimize"),
        "drift": (["drift", folder, "--day", str(YESTERDAY)], lambda: api.drift(folder, day=YESTERDAY), "drift", None),
        "online": (
            ["online", folder, "--day", str(YESTERDAY)],
            lambda: api.online(folder, day=YESTERDAY),
            "online",
            None,
        ),
        "golden proposed": (
            ["golden", "proposed", folder],
            lambda: api.golden_proposed(folder),
            None,
            "GET golden/proposed",
        ),
        "golden import": (
            ["golden", "import", export, "--out", f"{out}.jsonl"],
            lambda: api.golden_import(export, f"{out}.jsonl"),
            None,
            None,
        ),
        "calibrate": (["calibrate", labelled], lambda: api.calibrate(labelled), None, None),
        "prune": (["prune", folder, "--keep", "1"], lambda: api.prune(folder, keep=1), None, None),
    }


@contextmanager
def command_line(folder):
    def call(arguments):
        done = subprocess.run([Path(sys.executable).with_name("eco-eval"), *arguments], capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stdout + done.stderr

    yield call


@contextmanager
def python(folder):
    yield lambda function: function()


@contextmanager
def dagster(folder):
    """A job of the user's own definitions, in the user's process."""
    definitions, quiet = build_definitions(folder), {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}

    def call(name):
        job = definitions.resolve_job_def(f"bench_{name}")
        key = str(YESTERDAY) if name in ("drift", "online") else candidate if job.partitions_def else None
        job.execute_in_process(instance=instance, partition_key=key, run_config=quiet)

    with open_instance(Project.here().dagster_home) as instance:
        instance.add_dynamic_partitions("bench_candidates", [candidate := api.check(folder).candidate])
        yield call


@contextmanager
def rest(folder):
    """Jobs wait for Dagster's daemon to start a process for them, as they do from Dagster's own UI."""

    def call(request):
        method, path = request.split()
        if method != "JOB":
            client.request(method, path, json={} if method == "POST" else None)
            return
        status = client.post(f"{path}/launch").json()
        while status["state"] in ("queued", "running"):
            time.sleep(0.1)
            status = client.get(f"{path}/status").json()
        assert status["state"] == "finished", status

    (folder / "traffic").rename(folder.parent / "traffic")  # or else the sensors would start on it at once
    command = [Path(sys.executable).with_name("eco-eval"), "up", folder, "--port", str(PORT)]
    hooks = {"response": [httpx2.Response.raise_for_status]}
    url = f"http://127.0.0.1:{PORT}/api/ecosystems/bench/"
    client = httpx2.Client(base_url=url, timeout=300, trust_env=False, event_hooks=hooks)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as up, client:
        try:
            time.sleep(30)  # the servers' own start-up would compete with the first job
            client.get("runs/_eval/status")
            yield call
        finally:
            up.terminate()


def measure(scratch, size, column, interface):
    lay_out(folder := scratch / "bench", size)
    os.environ["ECO_EVAL_HOME"] = str(scratch / "home")
    (folder / "ecosystem.yaml").write_text(CONFIG.replace("SLIPS", "15"))
    api.run(folder)
    assert api.promote(folder).reached
    (folder / "ecosystem.yaml").write_text(CONFIG.replace("SLIPS", "10"))
    seconds = {}
    with interface(folder) as call:
        for name, ways in features(folder).items():
            if ways[column]:
                started = time.perf_counter()
                call(ways[column])
                seconds[name] = time.perf_counter() - started
    return seconds


if __name__ == "__main__":
    seconds = defaultdict(lambda: [[], [], [], []])
    for size in map(int, sys.argv[1:] or SIZES):
        for column, interface in enumerate((command_line, python, dagster, rest)):
            # Each has a new process, so that it finds no model loaded and no text embedded.
            with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(max_tasks_per_child=1) as process:
                for name, taken in process.submit(measure, Path(scratch), size, column, interface).result().items():
                    seconds[name][column].append(f"{taken:.2f}" if taken < 1 else f"{taken:.1f}")
    print("| Seconds | Command line | Python | Dagster | REST |\n|---|---|---|---|---|")
    for name, cells in seconds.items():
        print(f"| `{name}` |", *(f"{' / '.join(cell)} |" for cell in cells))
