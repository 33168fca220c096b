"""The real Dagster daemon, on this test's home."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from eco_eval.defs.instance import dagster_home, open_instance


@contextmanager
def running_daemon(ecosystems):
    """Serve a folder of ecosystems. Gives the instance, to read runs and ticks from."""
    with open_instance() as instance, (dagster_home() / "daemon.log").open("w") as log:
        daemon = subprocess.Popen(
            [Path(sys.executable).with_name("dagster-daemon"), "run", "--module-name", "eco_eval.definitions"],
            env=os.environ | {"DAGSTER_HOME": str(dagster_home()), "ECO_EVAL_ECOSYSTEMS": str(ecosystems)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            yield instance
        finally:
            os.killpg(daemon.pid, signal.SIGKILL)
            daemon.wait()


def wait_for(find, seconds=240):
    """The first true result of `find()`."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"nothing came of {find} in {seconds} s"
        time.sleep(0.2)
    return found
