"""An ecosystem's own code while it runs: its workers, its service, and what they are seen to use."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from eco_eval.dependencies.files import ProjectFiles
from eco_eval.dependencies.observation import Observation
from eco_eval.errors import CannotMeasure
from eco_eval.workers.calls import Call, Function
from eco_eval.workers.interpreter import Interpreter
from eco_eval.workers.processes import files_held_open

if TYPE_CHECKING:
    from eco_eval.workers.service import Service
    from eco_eval.workers.supervisor import Supervisor


@dataclass(frozen=True)
class Copy:
    """The checkout of another commit, in which a baseline runs."""

    files: ProjectFiles
    interpreter: Interpreter
    directory: Path
    variables: Mapping[str, str]


@dataclass(eq=False)
class UserCode:
    """Processes start when they are first needed. They end when the outermost `with` block on this object does."""

    name: str
    files: ProjectFiles
    interpreter: Interpreter
    modules: Sequence[str] = ()
    """Those that the target names."""
    serving: Sequence[str] = ()
    """The texts of the serving config, of which some may be paths."""
    copy: Copy | None = None
    is_interactive: bool = False
    """Whether tracebacks are printed, and a debugger may use the terminal."""
    on_stop: Callable[[], None] = lambda: None
    """Called once, when the processes have ended."""
    _functions: dict[tuple[str, int, float, bool], Function] = field(default_factory=dict, init=False)
    _workers: "dict[bool, Supervisor]" = field(default_factory=dict, init=False)
    _service: "Service | None" = field(default=None, init=False)
    _holders: int = field(default=0, init=False)
    _turn: threading.RLock = field(default_factory=threading.RLock, init=False)

    def __enter__(self) -> Self:
        with self._turn:
            if not self._holders:
                self.__dict__.pop("observation", None)
            self._holders += 1
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._holders -= 1
            if self._holders:
                return
        self.stop()

    @cached_property
    def observation(self) -> Observation:
        """It outlasts the processes, until the next are started."""
        return Observation(
            (self.copy or self).files, self.interpreter.packages, self.copy.variables if self.copy else {}
        )

    @property
    def counts_project(self) -> bool:
        """Whether a run's record lists the project's files."""
        return self.copy is None

    @property
    def folder(self) -> Path:
        return Path((self.copy or self).files.folder)

    @property
    def project_folder(self) -> Path:
        return Path((self.copy or self).files.root)

    @property
    def variables(self) -> dict[str, str]:
        """The environment of its processes. Their `python`, and the tools beside it, are the interpreter's."""
        variables = {**os.environ, **(self.copy.variables if self.copy else {})}
        if (interpreter := (self.copy or self).interpreter).is_the_applications:
            variables["PATH"] = os.pathsep.join([os.path.dirname(interpreter.path), variables.get("PATH", "")])
        return variables

    def function(self, reference: str, width: int, timeout: float, *, scoring: bool = False) -> Function:
        """Scorers have a worker of their own, so that what only they read calls for no new outputs.

        One that imports the system shares its worker, since an index may not bear being opened twice.
        """
        if (key := (reference, width, timeout, scoring)) not in self._functions:
            module, entries = reference.partition(":")[0], {f"{each.replace('.', '/')}.py" for each in self.modules}
            is_apart = scoring and not (
                module in self.modules or entries & self.files.contents.modules_in(self.folder, [module]).keys()
            )
            self._functions[key] = Function(reference, width, timeout, partial(self._submit, is_apart))
        return self._functions[key]

    def service(self, command: str, patience: float) -> "Service":
        from eco_eval.workers.service import Service

        with self._turn:
            if not self._service:
                self.runs_unseen([command])
                places = self.folder, self.project_folder
                self._service = Service(command, patience, *places, self.variables, self.log("start"))
            return self._service

    def runs_unseen(self, words: Iterable[str]) -> None:
        """Say that a process of the system is about to be started which is no worker."""
        self.observation.begin(self.serving)
        self.observation.runs_unseen(words)

    def log(self, kind: str) -> Path:
        return self.files.project.log(f"{self.name}-{'baseline-' if self.copy else ''}{kind}")

    def look(self, is_starting_or_ending: bool) -> None:
        """Have the observation take in the files that the system has open, and those that it has changed."""
        running = [each.process_id for each in (self._workers.get(False), self._service) if each]
        self.observation.look([file for each in running for file in files_held_open(each)], is_starting_or_ending)

    def stop(self) -> None:
        """End the processes now. What the system writes as it ends is then in place."""
        with self._turn:
            running = [each for each in (*self._workers.values(), self._service) if each]
            self._workers, self._functions, self._service = {}, {}, None
            on_stop, self.on_stop = self.on_stop, lambda: None
        for each in running:
            each.stop()
        on_stop()

    def _submit(self, scoring: bool, calls: Sequence[Call]) -> None:
        (self._workers.get(scoring) or self._start_worker(scoring)).submit(calls)

    def _start_worker(self, scoring: bool) -> "Supervisor":
        from eco_eval.workers.supervisor import Launch, Supervisor

        with self._turn:
            if not self._holders:
                raise CannotMeasure("The run was stopped.")
            if scoring not in self._workers:
                if not scoring:
                    self.observation.begin(self.serving)
                # Dagster works in the home, where no relative path of the user's leads anywhere.
                directory = self.project_folder if Path.cwd().is_relative_to(self.files.project.home) else Path.cwd()
                paths = [str(self.project_folder), str(self.project_folder / "src"), *self.interpreter.callers_paths]
                launch = Launch(
                    (self.copy or self).interpreter.path,
                    self.folder,
                    paths,
                    self.copy.directory if self.copy else directory,
                    self.variables,
                    self.is_interactive,
                    partial(self.observation.saw, scoring),
                )
                self._workers[scoring] = Supervisor(launch)
            return self._workers[scoring]
