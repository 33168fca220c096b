"""One evaluation on dagster-celery workers, with Postgres, Redis, S3 and MLflow on loopback.

Shows that the scorecard equals the single-process one, that two workers are at least 1.8 times as fast as one, and
that killing a worker loses and doubles no result. Exits 1 if any of them does not hold.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import yaml
from services import BUCKET, Services, kill

from eco_eval.defs import naming
from eco_eval.defs.dispatch import evaluate_on_workers
from eco_eval.defs.instance import open_instance
from eco_eval.evaluation.archive import Archive
from eco_eval.evaluation.compile import compile_plan
from eco_eval.evaluation.records import Output
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store import open_store

DEPLOY = Path(__file__).resolve().parents[1] / "deploy"
CASES, REPLICATES, CONCURRENCY = 400, 3, 8
CALLS = CASES * REPLICATES
WANTED_SPEEDUP = 1.8
# Right on about nine calls in ten, by case and replicate, so that a misplaced output would move the scorecard.
TARGET = """
import random, time

def decide(inputs, context):
    with open(context.serving["log"], "a") as log:
        log.write(f"{time.time()}\\n")
    time.sleep(context.serving["latency"])
    slips = random.Random(f"{inputs['number']}/{context.replicate}").random() < 0.1
    return {"parity": ["even", "odd"][(inputs["number"] + slips) % 2]}
"""


class Trial:
    """The same cases and answers each time. `seconds` is how long one worker waits for the target in all."""

    def __init__(self, root: Path, name: str, seconds: float, shards: int = 2) -> None:
        self.name, self.folder, self._log = name, root / name, root / f"{name}.calls"
        metrics = [{"id": "accuracy", "field": "parity", "scorer": "categorical"}]
        config = {
            "name": name,
            "target": {"python": "app:decide"},
            "serving": {"latency": seconds * CONCURRENCY / CALLS, "log": str(self._log)},
            "evaluation": {
                "golden_set": "cases.jsonl", "smoke_set": "smoke.jsonl", "replicates": REPLICATES,
                "concurrency": CONCURRENCY, "shards": shards, "metrics": metrics, "thresholds": {"accuracy": 0.8},
            },
            "promotion": {"quality": "accuracy"},
        }
        cases = [
            {
                "name": f"n{number}",
                "inputs": {"number": number},
                "expected": {"parity": ["even", "odd"][number % 2]},
                "labels": {"language": ["en", "de", "fr"][number % 3]},
            }
            for number in range(CASES)
        ]
        self.folder.mkdir()
        self._log.touch()
        (self.folder / "ecosystem.yaml").write_text(yaml.safe_dump(config))
        (self.folder / "app.py").write_text(TARGET)
        (self.folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
        (self.folder / "smoke.jsonl").write_text(json.dumps(cases[0]) + "\n")

    def command(self, name: str, **environment: str) -> dict:
        done = subprocess.run(
            ["eco-eval", name, self.folder, "--json"], env=os.environ | environment, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"eco-eval {name} exited {done.returncode}:\n{done.stdout[-1500:]}\n{done.stderr[-1500:]}")
        return json.loads(done.stdout)

    def on_workers(self) -> float:
        """The seconds from launching the job to its end."""
        ecosystem = load_ecosystem(self.folder)
        with open_instance() as instance:
            started = time.monotonic()
            run = evaluate_on_workers(instance, ecosystem, compile_plan(ecosystem).candidate.key, {})
            self._run = run.tags[naming.RUN_TAG]
            return time.monotonic() - started

    def scores(self) -> dict:
        scorecard = json.loads(msgspec.json.encode(Archive(open_store(), self.name).scorecard(self._run)))
        return scores_of(scorecard)

    def calls(self) -> int:
        return len(self._log.read_text().split())

    def stored(self) -> Counter:
        """How often each case and replicate stands in the store, before anything merges them."""
        archive = Archive(open_store(), self.name)
        outputs = archive.store.replay(archive.key(self._run, "outputs"), Output)
        return Counter((output.case, output.replicate) for output in outputs)


def scores_of(scorecard: dict) -> dict:
    return {key: scorecard[key] for key in ("cases", "replicates", "metrics", "miss_rate")}


def configure(services: Services) -> None:
    """The environment of deploy/eco-eval.env, on loopback."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "ECO_EVAL_", "MLFLOW_TRACKING_"))]:
        del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.update(services.s3())
    postgres = services.postgres("dagster", "mlflow")
    (dagster_home := services.folder / "dagster").mkdir()
    shutil.copy(DEPLOY / "dagster.yaml", dagster_home)
    os.environ.update(
        DAGSTER_HOME=str(dagster_home),
        DAGSTER_POSTGRES_URL=f"{postgres}/dagster",
        MLFLOW_TRACKING_URI=services.mlflow(postgres.replace("postgresql:", "postgresql+psycopg2:") + "/mlflow"),
        ECO_EVAL_HOME=str(services.folder / "home"),
        ECO_EVAL_STORE=f"s3://{BUCKET}/store",
        ECO_EVAL_EXECUTOR="celery",
        ECO_EVAL_BROKER_URL=services.redis(),
    )


def start_worker(services: Services, name: str, **environment: str) -> subprocess.Popen:
    """With a home of its own: workers share nothing but the services and the ecosystem's folder."""
    environment = {**os.environ, "ECO_EVAL_HOME": str(services.folder / name), **environment}
    worker = services.start(name, DEPLOY / "worker.sh", "--hostname", f"{name}@loopback", env=environment)
    services.wait_for(name, lambda: " ready." in (services.folder / f"{name}.log").read_text())
    return worker


def say(holds: bool, finding: str) -> bool:
    print(f"{'ok    ' if holds else 'FAILED'} {finding}", flush=True)
    return holds


def demonstrate(services: Services, seconds: float) -> bool:
    root = services.folder
    single = scores_of(Trial(root, "single", 0, shards=1).command("run", ECO_EVAL_EXECUTOR="in_process")["scorecard"])
    one, two, wounded = Trial(root, "one", seconds), Trial(root, "two", seconds), Trial(root, "wounded", 24)

    first = start_worker(services, "first")
    alone = one.on_workers()
    second = start_worker(services, "second")
    together = two.on_workers()
    speedup, accuracy = alone / together, single["metrics"]["accuracy"]
    findings = [
        say(
            one.scores() == two.scores() == single,
            f"one process, one worker and two give the same scorecard ({accuracy['median']} ± {accuracy['band']:.3f})",
        ),
        say(speedup >= WANTED_SPEEDUP, f"one worker {alone:.0f} s, two {together:.0f} s: {speedup:.2f}x, whole job"),
    ]

    for worker in (first, second):
        kill(worker)
    doomed, _ = (start_worker(services, name, ECO_EVAL_REDELIVER_SECONDS="20") for name in ("doomed", "survivor"))
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(wounded.on_workers)
        while wounded.calls() < CALLS * 0.6 and not job.done():
            time.sleep(0.05)
        kill(doomed)
        killed_at = wounded.calls()
        job.result()
    stored, repeated = wounded.stored(), wounded.calls() - CALLS - 1
    findings.append(
        say(
            repeated > 0 and len(stored) == stored.total() == CALLS and wounded.scores() == single,
            f"kill -9 after {killed_at} of {CALLS} calls: {stored.total()} results stored, {len(stored)} distinct; "
            f"{repeated} unsaved calls were made again; the scorecard is the same",
        )
    )
    stage = wounded.command("promote")["stage"]
    return all([*findings, say(stage == "prod", f"that evaluation was promoted to {stage} on the MLflow server")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=160, help="how long one worker waits for the target in all")
    parser.add_argument("--keep", action="store_true", help="keep the folder with the logs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    folder = Path(tempfile.mkdtemp(prefix="eco-eval-cluster-"))
    try:
        with Services(folder) as services:
            configure(services)
            print(f"Postgres, Redis, SeaweedFS and MLflow are up. Logs: {folder}", flush=True)
            held = demonstrate(services, options.seconds)
    finally:
        if not options.keep:
            shutil.rmtree(folder)
    sys.exit(not held)


if __name__ == "__main__":
    main()
