"""Real processes to kill and to race, forked from one that has already paid for the imports."""

import multiprocessing
import os
import signal
from itertools import count
from pkgutil import resolve_name

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "eco_eval.api.evaluate",
        "eco_eval.defs.launch",
        "mlflow.store.model_registry.sqlalchemy_store",
    ]
)


def spawn(function, *arguments):
    """Call it in a new process, with this one's environment."""
    child = FORKS.Process(target=_call, args=(dict(os.environ), function, arguments))
    child.start()
    return child


def exit_codes(*children):
    for child in children:
        child.join(300)
    return [child.exitcode for child in children]


def killed_at(step, methods, function, *arguments):
    """Call it, with kill -9 just before the `step`th call of any of the `module:Class.method`s."""
    steps = count()

    def deadly(method):
        def call(*arguments, **options):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return method(*arguments, **options)

        return call

    for reference in methods:
        owner, _, name = reference.rpartition(".")
        setattr(resolve_name(owner), name, deadly(getattr(resolve_name(owner), name)))
    function(*arguments)


def _call(environment, function, arguments):
    os.environ.clear()
    os.environ.update(environment)
    function(*arguments)
