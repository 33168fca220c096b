"""One evaluation on dagster-celery workers, with Postgres, Redis, S3 and MLflow on loopback.

Shows that the scorecard equals the single-process one, that two workers are at least 1.8 times as fast as one, that
they share a rate limit, and that killing one loses and doubles no result. Exits 1 if any of these does not hold.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster_trial import CALLS, Scenario
from services import BUCKET, Services, kill

from eco_eval import api

DEPLOY = Path(__file__).resolve().parents[1] / "deploy"
WANTED_SPEEDUP = 1.8
CALLS_A_MINUTE = 3000
WINDOW_SECONDS = 5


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
        MLFLOW_TRACKING_URI=services.mlflow(f"{postgres}/mlflow"),
        ECO_EVAL_HOME=str(services.folder / "home"),
        ECO_EVAL_STORE=f"s3://{BUCKET}/store",
        ECO_EVAL_BROKER_URL=services.redis(),
    )


def start_worker(services: Services, name: str, **environment: str) -> subprocess.Popen:
    """With a home of its own: workers share nothing but the services and the ecosystem's folder."""
    environment = {**os.environ, "ECO_EVAL_HOME": str(services.folder / name), **environment}
    worker = services.start(name, DEPLOY / "worker.sh", "--hostname", f"{name}@loopback", env=environment)
    services.wait_for(name, lambda: " ready." in (services.folder / f"{name}.log").read_text())
    return worker


def findings(services: Services, seconds: float) -> Iterator[tuple[bool, str]]:
    single = Scenario(services, "single", shards=1).run()
    os.environ["ECO_EVAL_EXECUTOR"] = "celery"
    workers = [start_worker(services, "first")]
    one = Scenario(services, "one", seconds).run()
    workers.append(start_worker(services, "second"))
    two = Scenario(services, "two", seconds).run()
    accuracy, speedup = single.scorecard.metrics["accuracy"], one.seconds / two.seconds
    yield (
        one.scores() == two.scores() == single.scores(),
        f"one process, one worker and two give the same scorecard ({accuracy.median:.3f} ± {accuracy.band:.3f})",
    )
    yield speedup >= WANTED_SPEEDUP, f"one worker {one.seconds:.0f} s, two {two.seconds:.0f} s: {speedup:.2f}x"

    times = Scenario(services, "paced", requests_per_minute=CALLS_A_MINUTE).run().call_times
    busiest = max(sum(0 <= other - start < WINDOW_SECONDS for other in times) for start in times)
    allowed = CALLS_A_MINUTE * WINDOW_SECONDS // 60
    # Calls are timed as they arrive, so a few may slip into the next window. Over half means both workers were calling.
    yield (
        0.6 * allowed < busiest <= 1.03 * allowed,
        f"two workers made at most {busiest} calls in {WINDOW_SECONDS} s, where the rate limit allows {allowed}",
    )

    for worker in workers:
        kill(worker)
    doomed, _ = (start_worker(services, name, ECO_EVAL_REDELIVER_SECONDS="30") for name in ("doomed", "survivor"))
    wounded = Scenario(services, "wounded", 30)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(wounded.run)
        while (killed_at := len(wounded.call_times)) < CALLS * 0.6 and not job.done():
            time.sleep(0.05)
        kill(doomed)
        job.result()
    stored, repeated = wounded.stored(), len(wounded.call_times) - CALLS
    yield (
        repeated > 0 and len(stored) == len(set(stored)) == CALLS and wounded.scores() == single.scores(),
        f"kill -9 after {killed_at} of {CALLS} calls: {len(stored)} results stored, {len(set(stored))} distinct, "
        f"and the same scorecard; {repeated} unsaved calls were made again",
    )
    stage = api.promote(wounded.folder).stage
    yield stage == "prod", f"that evaluation was promoted to {stage} on the MLflow server"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=240, help="how long one worker waits for the target in all")
    options = parser.parse_args()
    folder, failures = Path(tempfile.mkdtemp(prefix="eco-eval-cluster-")), 0
    with Services(folder) as services:
        configure(services)
        print(
            f"Postgres, Redis, SeaweedFS and MLflow are up. Their logs stay in {folder} if anything fails.", flush=True
        )
        for holds, finding in findings(services, options.seconds):
            print("ok    " if holds else "FAILED", finding, flush=True)
            failures += not holds
    if failures:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
