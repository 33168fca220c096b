"""How long classes, `extraction` and `preference` take through the command line, Python and the page.

    python benchmarks/jobs.py [CASES ...]

Each run has one replicate, and is compared with a baseline whose outputs differ on a twentieth of the cases. The
classifier has 150 classes, an invoice has 14 values, and the judge is a fake on loopback that replies at once.
"""

import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import yaml
from fastapi.testclient import TestClient

import eco_eval
from eco_eval import api
from eco_eval.web.app import create_app
from eco_eval.web.workspace import Workspace

sys.path.append(str(Path(__file__).parents[1]))
from eco_eval_tests.fakes.llm import FakeLlm, honest_judge, texts_of

APP = """
from zlib import crc32

def right(n):
    items = [{"name": f"part {n + line}", "count": line + 1, "price": 2.5} for line in range(4)]
    return {"intent": f"class {n % 150}", "invoice": {"id": f"N-{n}", "total": n, "items": items}}

def answer(inputs, context):
    n, slips = inputs["n"], crc32(b"%d" % inputs["n"]) % 40 == context.serving["slips"]
    return right(n + slips) | {"answer": f"Reply {n}" + " again" * slips}
"""
JOBS = {
    "classes": {"scorer": "categorical", "field": "intent"},
    "extraction": {"scorer": "extraction", "field": "invoice"},
    "preference": {"scorer": "preference", "criteria": "Is brief."},
}


def prefers_brevity(request):
    if "A" not in (texts := texts_of(request)):
        return honest_judge(request)
    best = texts.get("reference") or min(texts["A"], texts["B"], key=len)
    return {"reason": "It is brief.", "verdict": "a" if texts["A"] == best else "b"}


@contextmanager
def timed(cells):
    """Adds the seconds that passed, and in brackets those of processor time, child processes included."""

    def now():
        used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return time.perf_counter(), sum(each.ru_utime + each.ru_stime for each in used)

    before = now()
    yield
    cells.append("{:.2f} ({:.2f})".format(*(late - early for early, late in zip(before, now(), strict=True))))


def measure(job, size, judge, down):
    root, cells, app = Path(tempfile.mkdtemp(prefix="eco-eval-jobs-")), [], {}
    os.environ["ECO_EVAL_HOME"] = str(root / "home")
    exec(APP, app)
    cases = [{"name": f"c{n}", "inputs": {"n": n}, "expected": app["right"](n)} for n in range(size)]
    metrics, settings = [JOBS[job] | {"id": job}], {"replicates": 1, "judge": judge}
    evaluation = {"golden_set": "cases.jsonl", "metrics": metrics} | settings
    config = {"name": job, "target": {"python": "app:answer"}, "serving": {"slips": 1}, "evaluation": evaluation}
    (folder := root / job).mkdir()
    (folder / "app.py").write_text(APP)
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config))
    api.run(earlier := api.with_serving(folder, {"slips": 0}))
    api.baseline(earlier, file := root / "baseline.json")
    with timed(cells):
        command = [sys.executable, "-m", "eco_eval", "run", folder, "--baseline", file]
        assert subprocess.run(command, capture_output=True).returncode in (0, 1)
    first = eco_eval.evaluate(app["answer"], cases, metrics, serving={"slips": 0}, **settings)
    with timed(cells):
        result = eco_eval.evaluate(app["answer"], cases, metrics, serving={"slips": 1}, baseline=first, **settings)
    assert result.comparison.metrics[job].cases == size
    with TestClient(create_app(Workspace(root, down, down), None), "http://localhost") as client:
        for _ in ("first", "again"):
            with timed(cells):
                client.get(f"/ecosystems/{job}").raise_for_status()
    print(f"| {job} | {size:,} |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    print("| Seconds (processor) | Cases | `run` | `evaluate()` | Scorecard page | Again |\n|---|---|---|---|---|---|")
    with FakeLlm() as llm, socket.socket() as closed:
        llm.reply = prefers_brevity
        closed.bind(("127.0.0.1", 0))
        for cases in map(int, sys.argv[1:] or (200, 20_000)):
            for name in JOBS:
                measure(name, cases, llm.config(), f"http://127.0.0.1:{closed.getsockname()[1]}")
