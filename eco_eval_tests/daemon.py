"""The real Dagster daemon on this test's home, and a quick stand-in that ticks one sensor by hand."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import dagster as dg

from eco_eval.defs import evaluation_sensor
from eco_eval.defs.instance import open_instance
from eco_eval.store.project import Project


@contextmanager
def running_daemon(ecosystems):
    """Serve a folder of ecosystems. Gives the instance, to read runs and ticks from."""
    with (
        open_instance(Project.here().dagster_home) as instance,
        (Project.here().dagster_home / "daemon.log").open("w") as log,
    ):
        daemon = subprocess.Popen(
            [Path(sys.executable).with_name("dagster-daemon"), "run", "--module-name", "eco_eval.definitions"],
            env=os.environ | {"DAGSTER_HOME": str(Project.here().dagster_home), "ECO_EVAL_ECOSYSTEMS": str(ecosystems)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            yield instance
        finally:
            os.killpg(daemon.pid, signal.SIGKILL)
            daemon.wait()


class Ticker:
    """Ticks an ecosystem's candidate sensor, with a clock that only moves when it is told to."""

    def __init__(self, definitions, instance, name, monkeypatch):
        self._definitions, self._instance, self._name = definitions, instance, name
        self._cursor, self._now = None, time.time()
        monkeypatch.setattr(evaluation_sensor, "time", SimpleNamespace(time=lambda: self._now))

    def tick(self, after=0):
        self._now += after
        given = {"definitions": self._definitions, "resources": {"eco_store": self._definitions.resources["eco_store"]}}
        with dg.build_sensor_context(instance_ref=self._instance.get_ref(), cursor=self._cursor, **given) as context:
            result = self._definitions.resolve_sensor_def(f"{self._name}_new_candidate").evaluate_tick(context)
        self._cursor = result.cursor
        return result

    def settled(self):
        """The run that it asks for once it has waited, if any."""
        return next(iter(self.tick().run_requests or self.tick(after=600).run_requests), None)

    def run(self, request):
        key, job = request.partition_key, self._definitions.resolve_job_def(f"{self._name}_eval")
        self._instance.add_dynamic_partitions(f"{self._name}_candidates", [key])
        return job.execute_in_process(request.run_config, self._instance, key, raise_on_error=False)


def wait_for(find, seconds=240):
    """The first true result of `find()`."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"nothing came of {find} in {seconds} s"
        time.sleep(0.2)
    return found
