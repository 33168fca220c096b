"""Runs the command of `start` or `setup`, in any language, and keeps what it prints."""

import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from eco_eval.errors import CannotMeasure
from eco_eval.progress import track
from eco_eval.secrets import redactor
from eco_eval.workers import processes

LINES_QUOTED = 15
SECONDS_TO_STOP = 3


class Logged:
    """A command that a shell runs. Its output goes to a file, without secrets."""

    def __init__(self, command: str, folder: Path, project: Path, variables: Mapping[str, str], log: Path) -> None:
        self.command, self.log = command, log
        log.parent.mkdir(parents=True, exist_ok=True)
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        directory = folder if _names_a_file_of(folder, command) else project
        self.process = processes.start(command, shell=True, cwd=directory, env=variables, **streams)
        self._copying = threading.Thread(target=self._copy_output, daemon=True)
        self._copying.start()

    def end(self, patience: float = 0) -> None:
        processes.end(self.process, patience)
        self._copying.join(1)

    def failure(self, what: str) -> CannotMeasure:
        self.end()
        ending = "\n".join(self.log.read_text(encoding="utf-8").splitlines()[-LINES_QUOTED:])
        printed = f"The end of {self.log}:\n{ending}" if ending else "It printed nothing."
        return CannotMeasure(f"`{self.command}` {what}. {printed}")

    def _copy_output(self) -> None:
        assert self.process.stdout
        strike_out = redactor()
        with self.process.stdout as lines, self.log.open("a", buffering=1, encoding="utf-8") as log:
            log.writelines(strike_out(line.decode(errors="replace")) for line in lines)


class Service:
    """A service that listens on a free loopback port, which it is told as `{port}` and as PORT."""

    def __init__(
        self, command: str, patience: float, folder: Path, project: Path, variables: Mapping[str, str], log: Path
    ) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        command, variables = command.replace("{port}", str(self.port)), {**variables, "PORT": str(self.port)}
        log.unlink(missing_ok=True)
        self._start = lambda: Logged(command, folder, project, variables, log)
        self._patience, self._turn, self._is_stopped = patience, threading.Lock(), False
        self.running, self._is_up = self._start(), False

    @property
    def process_id(self) -> int:
        return self.running.process.pid

    def ready(self) -> Logged:
        """Wait until it takes connections. If it came up earlier and has since ended, it is started again."""
        with self._turn:
            if self._is_stopped:
                raise CannotMeasure("The run was stopped.")
            if self._is_up and self.running.process.poll() is not None:
                self.running.end()
                self.running, self._is_up = self._start(), False
            if not self._is_up:
                with track(f"Starting `{self.running.command}`"):
                    self._wait_for_port()
            return self.running

    def has_ended(self, running: Logged) -> str:
        """After a connection broke: how the service ended, or nothing if it lives on."""
        if running is self.running and _is_listening(self.port):
            time.sleep(0.05)  # a process that is dying closes its sockets one by one
            if _is_listening(self.port):
                return ""
        with suppress(subprocess.TimeoutExpired):
            running.process.wait(SECONDS_TO_STOP)  # for its own exit code
        running.end()
        return processes.how_it_ended(running.process.returncode)

    def stop(self) -> None:
        self._is_stopped = True
        self.running.end(SECONDS_TO_STOP)

    def _wait_for_port(self) -> None:
        deadline = time.monotonic() + self._patience
        while not _is_listening(self.port):
            if (code := self.running.process.poll()) is not None:
                raise self.running.failure(f"ended with {processes.how_it_ended(code)} before it took a connection")
            if time.monotonic() > deadline:
                raise self.running.failure(
                    f"did not listen on port {self.port} within {self._patience:g} s. Have it take its port from "
                    "{port} or PORT, or raise `start_timeout`"
                )
            time.sleep(0.02)
        self._is_up = True


def _is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("localhost", port), timeout=1):
        return True
    return False


def _names_a_file_of(folder: Path, command: str) -> bool:
    """As in `node server.js`, `uvicorn app:api` or `make index`."""
    words = re.findall(r"[\w./\\-]+", command)
    names = [*words, *(f"{word}.py" for word in words), *(["Makefile"] * ("make" in words))]
    return any(not os.path.isabs(name) and os.path.isfile(folder / name) for name in names)
