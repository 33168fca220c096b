"""Chooses the Python that runs an ecosystem's code, and asks it what is installed."""

import os
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import msgspec

from eco_eval.dependencies.files import ProjectFiles
from eco_eval.errors import BadInput

WORKER = str(Path(__file__).resolve().with_name("worker.py"))
OWN = "eco-eval"
"""The value of `interpreter` that names eco_eval's own."""
_BELOW_AN_ENVIRONMENT = ("bin/python", "Scripts/python.exe", "python.exe")
FIX = "Name the Python of your application in the target, as in `interpreter: .venv/bin/python`."


class Installation(msgspec.Struct):
    packages: dict[str, str]
    """The version of each package, and of `python`."""
    paths: list[str]
    origins: list[str]
    """The URLs of the packages that were installed from a folder or from git."""


_asked: dict[tuple[str, str | None], tuple[Installation, list[int]]] = {}


class Interpreter:
    """By default it is the active environment's, else that of the project's .venv, else eco_eval's own."""

    def __init__(self, named: str | None, project: ProjectFiles) -> None:
        self._named, self._folder, self._project = named, Path(project.folder), project

    @cached_property
    def path(self) -> str:
        """Links are not followed, since a virtual environment's Python is one."""
        if self._named == OWN:
            return sys.executable
        if self._named:
            place = self._folder / os.path.expanduser(self._named)
            if found := python_in(place) or shutil.which(place) or shutil.which(self._named):
                return os.path.abspath(found)
            raise BadInput(f"The interpreter {self._named} was not found from {self._folder}. {FIX}")
        # Conda activates its base in every terminal, so that one says nothing about the project.
        conda = os.environ.get("CONDA_PREFIX") if os.environ.get("CONDA_DEFAULT_ENV") != "base" else None
        places = (os.environ.get("VIRTUAL_ENV"), conda, self._folder / ".venv", Path(self._project.root, ".venv"))
        return next(filter(None, (python_in(Path(place)) for place in places if place)), sys.executable)

    @property
    def name(self) -> str:
        """How a run names it."""
        return self.path.removeprefix(self._project.root + os.sep) if self.is_the_applications else "eco_eval's own"

    @property
    def is_the_applications(self) -> bool:
        """If not, it is eco_eval's own."""
        return os.path.dirname(self.path) != os.path.dirname(sys.executable)

    @property
    def callers_paths(self) -> list[str]:
        """A notebook, pytest or a Dagster project may have added to the places where our own Python finds modules."""
        return [] if self.is_the_applications else [os.path.abspath(place) for place in sys.path]

    def packages(self) -> dict[str, str]:
        return self.installation().packages

    def installation(self) -> Installation:
        """The interpreter is asked again only when one of the folders that it imports from has changed."""
        key = self.path, os.environ.get("PYTHONPATH")
        if key not in _asked or _asked[key][1] != _times_of(_asked[key][0]):
            _asked[key] = (found := self._ask()), _times_of(found)
        return _asked[key][0]

    def _ask(self) -> Installation:
        try:
            done = subprocess.run([self.path, WORKER, "describe"], capture_output=True, stdin=subprocess.DEVNULL)
            return msgspec.json.decode(done.stdout.rstrip().rpartition(b"\n")[2], type=Installation)
        except (OSError, msgspec.DecodeError):
            raise BadInput(f"{self.path} does not run as Python 3.10 or later. {FIX}") from None


def _times_of(installation: Installation) -> list[int]:
    return [os.stat(place).st_mtime_ns for place in installation.paths if os.path.isdir(place)]


def python_in(environment: Path) -> str | None:
    return next((str(path) for name in _BELOW_AN_ENVIRONMENT if (path := environment / name).is_file()), None)
