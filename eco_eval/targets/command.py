"""A program that reads JSON on standard input and prints JSON."""

import os
import shlex
import shutil
import subprocess
import threading
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec
from pydantic import Field, field_validator

from eco_eval.errors import BadInput, CallFailed, CannotMeasure
from eco_eval.providers.failures import SHOWN, TimedOut, excerpt
from eco_eval.providers.session import Session
from eco_eval.secrets import redact
from eco_eval.store.digest import digest
from eco_eval.targets.base import Call, Context, Target
from eco_eval.targets.exchange import Exchange
from eco_eval.targets.reply import MAX_REPLY_BYTES
from eco_eval.workers import processes

SHELL_WORDS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>&1"}
WATCH_EVERY = 0.1


class CommandTarget(Target):
    """Started once for each call, in the ecosystem's folder, with `{inputs, context}` on standard input."""

    command: list[str] = Field(min_length=1)
    """The program and its arguments. No shell reads them."""

    @field_validator("command", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _as_words(cls, command: object) -> object:
        if not isinstance(command, str):
            return command
        if operators := SHELL_WORDS.intersection(words := shlex.split(command)):
            raise ValueError(f"no shell runs this, so {min(operators)} would be a plain argument. Put it in a script")
        return words

    @property
    def is_local(self) -> bool:
        return True

    def connect(self, session: Session) -> Call:
        name, exchange = self.command[0], Exchange()
        program = shutil.which(
            session.folder / name if "/" in name else name, path=session.user_code.variables.get("PATH")
        )
        if not program:
            fix = (
                f"Make it executable, and write ./{name.removeprefix('./')}"
                if (session.folder / name).is_file()
                else ""
            )
            raise BadInput(f"{name} is not a program that can be run. {fix or 'Install it, or check PATH'}.")
        session.user_code.runs_unseen(self.command)
        running = _Processes([os.path.abspath(program), *self.command[1:]], session)

        def call(inputs: dict[str, Any], context: Context) -> dict[str, Any]:
            printed = running.run(msgspec.json.encode(exchange.payload(inputs, context)) + b"\n")
            try:
                return exchange.output(printed, "application/json")
            except CallFailed as failure:
                raise CallFailed(f"{failure}. Print one JSON object, and logs on standard error") from None

        return call

    def identity(self, folder: Path) -> Any:
        """With the content of the script, which is the first word that names one of the folder's files."""
        own = (word for word in self.command if not word.removeprefix("./").startswith((".", "/")))
        script = next((folder / word for word in own if os.path.isfile(folder / word)), None)
        return ["command", self.command, script and digest(script.read_bytes())]


class _Processes:
    """Runs the program, each time in a process group of its own, so that its children can be killed with it.

    Its input and output are files, because a child that outlives it could hold a pipe open.
    """

    def __init__(self, arguments: list[str], session: Session) -> None:
        self._arguments, self._folder, self._timeout = arguments, session.folder, session.timeout
        self._variables = session.user_code.variables
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = False
        self._turn = threading.Lock()
        session.closing.callback(self._stop)

    def run(self, request: bytes) -> bytes:
        """What it printed."""
        with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            stdin.write(request)
            stdin.seek(0)
            process = self._start(stdin, stdout, stderr)
            try:
                self._watch(process, [stdout, stderr])
            finally:
                (processes.release if process.returncode == 0 else processes.end)(process)
                with self._turn:
                    self._running.discard(process)
            if process.returncode:
                stderr.seek(0)
                last_words = redact(stderr.read().decode(errors="replace"))[-SHOWN:]
                raise CallFailed(f"exit code {process.returncode}: {excerpt(last_words)}".removesuffix(": "))
            stdout.seek(0)
            return stdout.read()

    def _start(self, stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes]) -> "subprocess.Popen[bytes]":
        with self._turn:
            if self._stopped:
                raise CannotMeasure("The run was stopped.")
            try:
                process = processes.start(
                    self._arguments, stdin=stdin, stdout=stdout, stderr=stderr, cwd=self._folder, env=self._variables
                )
            except OSError as error:
                raise CannotMeasure(f"Cannot start {self._arguments[0]}: {error.strerror}.") from None
            self._running.add(process)
        return process

    def _watch(self, process: "subprocess.Popen[bytes]", files: list[IO[bytes]]) -> None:
        deadline = time.monotonic() + self._timeout
        # `wait` with a timeout polls, which would add up to 50 ms to the latency.
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        while True:
            waiter.join(min(WATCH_EVERY, self._timeout))
            if any(os.fstat(file.fileno()).st_size > MAX_REPLY_BYTES for file in files):
                raise CallFailed(f"it printed more than the limit of {MAX_REPLY_BYTES // 2**20} MiB")
            if not waiter.is_alive():
                return
            if time.monotonic() >= deadline:
                raise TimedOut(self._timeout)

    def _stop(self) -> None:
        with self._turn:
            self._stopped = True
            for process in self._running:
                processes.end(process)
