"""How long the dashboard's pages take at 20,000 cases × 3, beside a champion of the same size."""

import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

from fastapi.testclient import TestClient
from peers import print_rows, row

from eco_eval import api
from eco_eval.results.archive import Archive
from eco_eval.web.app import create_app
from eco_eval.web.workspace import Workspace

CASES, VISITS, TARGET_SECONDS = 20_000, 3, 1
CONFIG = """
name: large
target: {python: "app:answer"}
serving: {forgets: FORGETS}
evaluation:
  golden_set: cases.jsonl
  smoke_set: smoke.jsonl
  metrics:
    - {id: right_answer, scorer: contains}
    - {id: right_article, scorer: retrieval_hit}
  thresholds: {right_answer: 0.9}
promotion: {quality: right_answer}
"""
APP = """
def answer(inputs, context):
    n = int(inputs["question"].split()[-1])
    wrong = n % context.serving["forgets"] == 7 or n % 301 == 9 + context.replicate
    text = f"Order {n} ships in {n % 9 + wrong} days. " + "It travels by road, and is tracked all the way. " * 5
    return {"answer": text[:80], "contexts": [{"id": f"article-{n + rank}", "text": text} for rank in range(3)]}
"""
PAGES = {
    "all ecosystems": "/",
    "scorecard": "/ecosystems/large",
    "cases": "/ecosystems/large/cases",
    "newly broken cases": "/ecosystems/large/cases?show=broken&page=2",
    "cases sorted and filtered by score": "/ecosystems/large/cases?sort=-right_answer&at_least=0.5&below=1",
    "search of outputs and reasons": "/ecosystems/large/cases?label=language%3Dde&q=ships+19",
    "cases through the API": "/api/ecosystems/large/runs/_eval/cases?show=failed&sort=right_answer",
    "runs": "/ecosystems/large/runs",
    "an earlier run": "/ecosystems/large?evaluation={first}",
    "search in an earlier run": "/ecosystems/large/cases?evaluation={first}&q=tracked",
    "two runs compared": "/ecosystems/large?evaluation={first}&against={second}",
    "search of the golden set": "/ecosystems/large/golden?q=order+19",
    "one case": "/ecosystems/large/cases?case=case-12345",
    "golden set": "/ecosystems/large/golden?page=200",
    "case editor": "/ecosystems/large/golden/case?name=case-19999",
    "releases": "/ecosystems/large/releases",
    "deploy check": "/api/ecosystems/large/deploy-check",
}


def lay_out(folder: Path) -> None:
    """Evaluate and promote a champion, and then evaluate a worse candidate."""
    cases = [
        {
            "name": f"case-{n:05d}",
            "inputs": {"question": f"When will you ship the bicycle of my order {n}"},
            "expected": {"answer": f"in {n % 9} days", "source": f"article-{n}"},
            "labels": {"language": ("en", "de", "es")[n % 3], "archetype": f"kind-{n % 8}"},
        }
        for n in range(CASES)
    ]
    folder.mkdir(parents=True)
    (folder / "app.py").write_text(APP)
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    (folder / "smoke.jsonl").write_text(json.dumps(cases[0] | {"expected": {"keyword": "tracked"}}))
    for forgets in ("100", "30"):
        (folder / "ecosystem.yaml").write_text(CONFIG.replace("FORGETS", forgets))
        if api.run(folder).gate.allow_deploy:
            assert api.promote(folder).reached


def time_pages(root: Path, clock=time.perf_counter) -> list[dict]:
    """As `eco-eval up` serves them, less the socket. No page here asks Dagster or MLflow's server anything."""
    workspace = Workspace(root, "http://localhost", "http://localhost")
    workspace.warm_up()
    second, first = Archive(workspace.store, "large").evaluation_ids()
    rows = []
    with TestClient(create_app(workspace), "http://localhost") as client:
        for name, path in PAGES.items():
            seconds = []
            for _ in range(VISITS):
                started = clock()
                status = client.get(path.format(first=first, second=second)).status_code
                seconds.append(clock() - started)
                assert status == (409 if name == "deploy check" else 200)
            took = f"{statistics.median(seconds) * 1000:.0f} ms (first visit {seconds[0] * 1000:.0f} ms)"
            target, met = f"under {TARGET_SECONDS} s", max(seconds) < TARGET_SECONDS
            rows.append(row(f"Dashboard at {CASES:,} cases × 3: {name}", took, "", target, met))
    return rows


def measure() -> list[dict]:
    with tempfile.TemporaryDirectory(dir=os.environ.get("BENCH_WORK")) as scratch:
        state = {
            "ECO_EVAL_HOME": f"{scratch}/home",
            "ECO_EVAL_STORE": "",
            "MLFLOW_TRACKING_URI": "",
            "DAGSTER_HOME": "",
        }
        with mock.patch.dict(os.environ, state):
            lay_out(Path(scratch, "ecosystems", "large"))
            return time_pages(Path(scratch, "ecosystems"))


if __name__ == "__main__":
    print_rows(measure())
