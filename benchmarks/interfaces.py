"""The same jobs through each way of calling them: the command line, Python, and the REST API with Dagster's daemon."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx2
from runs import CONFIG, lay_out, timed

from eco_eval import api

SIZES, PORT = (2000, 20_000), 24100
APP = "def shout(inputs, context):\n    return {'text': inputs['text'].upper()}\n"
MORE = "  sensor: {settle: 3600}\npromotion: {quality: exact}\nvariants: {style: [a, b, c]}\n"


def command_line(folder, home):
    command = partial(timed, home=home)
    return {
        "run": partial(command, "run", folder),
        "gate": partial(command, "gate", folder),
        "failed cases": partial(command, "cases", folder, "--failed"),
        "report": partial(command, "report", folder),
        "promote": partial(command, "promote", folder, "--override", "timing"),
        "sweep": partial(command, "sweep", folder),
    }


def python(folder):
    return {
        "run": partial(api.run, folder),
        "gate": partial(api.gate, folder),
        "failed cases": partial(api.cases, folder, failed=True),
        "report": partial(api.report, folder),
        "promote": partial(api.promote, folder, override="timing"),
        "sweep": partial(api.sweep, folder),
    }


def rest(client):
    def job(path):
        status = client.post(f"{path}/launch").json()
        while status["state"] in ("queued", "running"):
            time.sleep(0.25)
            status = client.get(f"{path}/status").json()
        assert status["state"] == "finished", status

    return {
        "run": partial(job, "runs/_eval"),
        "gate": partial(client.get, "deploy-check"),
        "failed cases": partial(client.get, "runs/_eval/cases?show=failed"),
        "report": partial(client.get, "report"),
        "promote": partial(client.post, "promote", json={"override": "timing"}),
        "sweep": partial(job, "jobs/sweep"),
    }


@contextmanager
def served(folder):
    command = [Path(sys.executable).with_name("eco-eval"), "up", folder, "--port", str(PORT)]
    hooks = {"response": [httpx2.Response.raise_for_status]}
    url = f"http://127.0.0.1:{PORT}/api/ecosystems/bench/"
    client = httpx2.Client(base_url=url, timeout=300, trust_env=False, event_hooks=hooks)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as up, client:
        try:
            time.sleep(20)  # the servers' own start-up would compete with the first job
            client.get("runs/_eval/status")
            yield client
        finally:
            up.terminate()


def a_release(folder, label, jobs):
    """The seconds of each job, on a new candidate."""
    (folder / "ecosystem.yaml").write_text(f"{CONFIG}{MORE}serving: {{label: {label}, style: a}}\n")
    for name, job in jobs.items():
        started = time.perf_counter()
        job()
        yield name, time.perf_counter() - started


def measure(scratch, cases):
    folder, home = lay_out(scratch / f"system-{cases}", cases), scratch / f"home-{cases}"
    (folder / "app.py").write_text(APP)
    os.environ["ECO_EVAL_HOME"] = str(home)
    dict(a_release(folder, "first", python(folder)))  # makes a champion, and does Python's imports
    columns = [dict(a_release(folder, "shell", command_line(folder, home)))]
    columns.append(dict(a_release(folder, "python", python(folder))))
    with served(folder) as client:
        return [*columns, dict(a_release(folder, "rest", rest(client)))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        by_size = [measure(Path(scratch), cases) for cases in map(int, sys.argv[1:] or SIZES)]
    print("| Seconds | Command line | Python | REST |\n|---|---|---|---|")
    for job in by_size[0][0]:
        cells = (" / ".join(f"{columns[way][job]:.2f}" for columns in by_size) for way in range(3))
        print(f"| {job} |", *(f"{cell} |" for cell in cells))
