"""Every other command as a whole process, small and large, and Dagster's work for 50 ecosystems. No peer has these."""

import os
import tempfile
import time
from pathlib import Path

import dagster as dg
from runs import CONFIG, lay_out, timed

from eco_eval.defs.build import build_definitions
from eco_eval.defs.instance import open_instance
from eco_eval.defs.resources import RESOURCES
from eco_eval.store.project import Project

SIZES = (200, 20_000)
ECOSYSTEMS = 50


def a_release(scratch, cases):
    """Seconds for each command, from a first champion to a rollback."""
    folder, home = lay_out(scratch / f"release-{cases}", cases), scratch / f"home-{cases}"

    def seconds(*arguments):
        return timed(*arguments, home=home)[0]

    def configure(version):
        text = f"{CONFIG}version: {version}\nserving: {{label: {version}}}\npromotion: {{quality: exact}}\n"
        (folder / "ecosystem.yaml").write_text(text)

    configure("v1")
    seconds("run", folder)
    yield "`gate`, no registry yet", seconds("gate", folder)
    yield "`promote`, the first", seconds("promote", folder)
    configure("v2")
    yield "`check`", seconds("check", folder)
    yield "`run`, with the comparison", seconds("run", folder)
    yield "`gate`, with a champion", seconds("gate", folder)
    yield "`compare`", seconds("compare", folder, "v1", "v2")
    yield "`report`, HTML", seconds("report", folder)
    yield "`report`, CSV", seconds("report", folder, "--format", "csv")
    yield "`promote`", seconds("promote", folder, "--override", "timing")
    yield "`config`", seconds("config", "bench")
    yield "`history`", seconds("history", "bench")
    yield "`rollback`", seconds("rollback", "bench")
    yield "`prune`", seconds("prune", folder)


def many_ecosystems(scratch, cases):
    (root := scratch / f"many-{cases}").mkdir()
    for number in range(ECOSYSTEMS):
        folder = lay_out(root / str(number), cases)
        config = CONFIG.replace("bench", f"bench{number}") + "  sensor: {settle: 0, max_calls: 100000}\n"
        (folder / "ecosystem.yaml").write_text(config)
    os.environ["ECO_EVAL_HOME"], started = str(root / ".home"), time.perf_counter()
    sensors = build_definitions(root).get_repository_def().sensor_defs
    yield f"Loading {ECOSYSTEMS} ecosystems' definitions", time.perf_counter() - started
    with open_instance(Project.here().dagster_home) as instance:
        for tick in ("first", "later"):
            started = time.perf_counter()
            for sensor in sensors:
                resources = {"eco_store": RESOURCES["eco_store"]}
                with dg.build_sensor_context(instance=instance, resources=resources) as context:
                    assert sensor(context).run_requests
            yield f"A {tick} tick of all {ECOSYSTEMS} sensors", time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        columns = [dict([*a_release(Path(scratch), cases), *many_ecosystems(Path(scratch), cases)]) for cases in SIZES]
    print("| Seconds |", *(f"{cases:,} cases × 3 |" for cases in SIZES), "\n|---|---|---|")
    for work in columns[0]:
        print(f"| {work} |", *(f"{column[work]:.1f} |" for column in columns))
