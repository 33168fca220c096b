"""Keeps one worker at work: replaces it when it hangs or dies, and finds the call that was at fault."""

import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from eco_eval.errors import BadInput, CallFailed, CannotMeasure, EcoEvalError
from eco_eval.progress import debugger_has_terminal
from eco_eval.secrets import redact
from eco_eval.workers import processes
from eco_eval.workers.calls import Call, Failure, Tracebacks
from eco_eval.workers.interpreter import FIX, WORKER

LOOK_EVERY = 0.25
GRACE = 1.5
"""The seconds beyond the timeout for which a worker may be silent before it counts as frozen."""
SECONDS_TO_LEAVE = 3
ATOMIC_WRITE = 4096
"""A pipe may cut a longer write in two, and a secret with it."""
ITSELF = "the worker, which needs Python 3.10 or later,"
_decode = msgspec.json.Decoder(tuple[str, int, float, msgspec.Raw]).decode_lines
_Results = dict[int, tuple[Any, float]]
"""By the number of each call, its JSON or its exception, and its seconds."""


@dataclass(frozen=True)
class Launch:
    """How to start a worker."""

    interpreter: str
    folder: Path
    more_paths: list[str]
    directory: Path
    variables: dict[str, str]
    interactive: bool
    on_sighting: Callable[..., None]


class Lost(CallFailed):
    """The worker died or froze with this call under way."""

    is_freeze = False


class _Process:
    """One life of a worker."""

    def __init__(self, launch: Launch) -> None:
        self._launch, self._writing, self._tracebacks = launch, threading.Lock(), Tracebacks()
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.popen = processes.start([launch.interpreter, WORKER], cwd=launch.directory, env=launch.variables, **pipes)
        self.loading = ITSELF
        """What it is importing, which may take any time."""
        self.timeout: float | None = None
        """The longest that a call may hold Python."""
        self.has_hung = self._is_frozen = self._is_at_a_prompt = False
        self._silent_looks: int | None = None
        """It is None while eco_eval is not listening."""
        self.send([{"folder": str(launch.folder), "paths": launch.more_paths, "interactive": launch.interactive}])
        threading.Thread(target=self._watch, daemon=True).start()
        self._printing = threading.Thread(target=self._show_prints, daemon=True)
        self._printing.start()
        self.replies = self._replies()

    def send(self, messages: Sequence[Any]) -> None:
        assert self.popen.stdin
        with self._writing, suppress(OSError, ValueError):  # its death is noticed where its replies end
            self.popen.stdin.write(msgspec.json.Encoder().encode_lines(messages))
            self.popen.stdin.flush()

    def send_calls(self, calls: Sequence[Call]) -> None:
        by_function = defaultdict(list)
        for call in calls:
            by_function[call.function].append(call.for_process(self))
        self.timeout = max(self.timeout or 0, *(function.timeout for function in by_function))
        self.send([["calls", [each.reference, each.width, each.timeout], sent] for each, sent in by_function.items()])

    def end(self, patience: float = 0) -> None:
        processes.end(self.popen, 0 if self.has_hung else patience)
        self._printing.join(1)

    def loss(self) -> Lost:
        """Why its replies ended."""
        self.end()
        if not self._is_frozen:
            return Lost(f"Python ended with {processes.how_it_ended(self.popen.returncode)}")
        lost = Lost(f"timed out after {self.timeout:g} s (evaluation.timeout), and let no other call run meanwhile")
        lost.is_freeze, lost.seconds = True, self.timeout
        return lost

    def _replies(self) -> Iterator[_Results]:
        stream: Any = self.popen.stdout
        with stream:
            stream.readline()
            while data := self._wait_for(stream):
                if not data.endswith(b"\n") and not (data := data + stream.readline()).endswith(b"\n"):
                    data = data.rpartition(b"\n")[0]
                yield {each[1]: result for each in _decode(data) if (result := self._read(*each))}

    def _wait_for(self, stream: Any) -> bytes:
        self._silent_looks = 0
        data: bytes = stream.read1(2**20)
        self._silent_looks = None
        return data

    def _read(self, kind: str, _number: int, seconds: float, content: msgspec.Raw) -> tuple[Any, float] | None:
        if kind == "done":
            return content, seconds
        if kind == "saw":
            self._launch.on_sighting(*msgspec.json.decode(content))
        elif kind == "loading":
            self.loading = msgspec.json.decode(content)
        elif kind == "debugs":
            debugger_has_terminal.set()
        elif kind == "asks":
            self._is_at_a_prompt = True
            self.send([["typed", sys.stdin.readline()]])
        elif kind != "beat":
            self.has_hung |= kind == "hung"
            failure = msgspec.json.decode(content, type=Failure)
            if self._launch.interactive:
                self._tracebacks.show(failure)
            error = failure.as_error(seconds)
            return cannot_load(self.loading, self._launch, str(error)) if kind == "unloadable" else error, seconds
        return None

    def _show_prints(self) -> None:
        """What the system prints is shown without its secrets. A debugger's prompt has no newline to wait for."""
        stream: Any = self.popen.stderr
        with stream:
            while data := stream.read1(2**20):
                if len(data) < ATOMIC_WRITE:
                    time.sleep(0.01)  # news of a secret that it has just set comes through the other pipe
                elif not data.endswith(b"\n"):
                    data += stream.readline()
                with suppress(OSError, ValueError):  # nobody is reading, and the system must not wait for that
                    print(redact(data.decode(errors="replace")), end="", file=sys.stderr, flush=True)

    def _watch(self) -> None:
        # Looks are counted in place of seconds, so that a laptop that sleeps is not taken for a freeze.
        while self.popen.poll() is None:
            time.sleep(LOOK_EVERY)
            if (looks := self._silent_looks) is None or self.loading or not self.timeout or self._is_at_a_prompt:
                continue
            self._silent_looks = looks + 1
            if looks * LOOK_EVERY > self.timeout + GRACE:
                self._is_frozen = True
                break
        self.end()  # a child that outlived it could hold its pipe open


class Supervisor:
    """Passes calls to a worker, and gives each exactly one result."""

    def __init__(self, launch: Launch) -> None:
        self._launch, self._turn = launch, threading.RLock()
        self._process = _Process(launch)
        self._waiting: list[Call] = []
        self._sent: dict[int, Call] = {}
        self._is_sending = True
        """False while results are being handed out, so that the calls which they prompt are sent together."""
        self._stopped: EcoEvalError | None = None
        threading.Thread(target=self._supervise, daemon=True).start()

    @property
    def process_id(self) -> int:
        return self._process.popen.pid

    def submit(self, calls: Sequence[Call]) -> None:
        with self._turn:
            if not self._stopped:
                self._waiting += calls
                self._send_waiting()
                return
        for call in calls:
            call.done(self._stopped, 0)

    def stop(self) -> None:
        with self._turn:
            self._stopped = self._stopped or CannotMeasure("The run was stopped.")
        self._process.end(0 if self._sent else SECONDS_TO_LEAVE)

    def _send_waiting(self) -> None:
        if self._is_sending and self._waiting and not self._process.has_hung:
            calls, self._waiting = self._waiting, []
            self._sent |= {call.number: call for call in calls}
            self._process.send_calls(calls)

    def _supervise(self) -> None:
        try:
            while True:
                lost = self._hand_out_results()
                with self._turn:
                    self._is_sending = False
                self._replace(lost)
                self._hand_out(self._blame([*self._sent.values()], lost))
        except Exception as error:
            with self._turn:
                self._stopped = error if isinstance(error, EcoEvalError) else CannotMeasure(f"A worker failed: {error}")
            self._process.end()
            for call in (*self._sent.values(), *self._waiting):
                call.done(self._stopped, 0)

    def _hand_out_results(self) -> Lost:
        """Returns when the worker has gone. One with a hung thread is ended once its other calls have finished."""
        for results in self._process.replies:
            self._hand_out(results)
            if self._process.has_hung and not self._sent:
                break
        return self._process.loss()

    def _hand_out(self, results: _Results) -> None:
        with self._turn:
            self._is_sending = False
            finished = [(self._sent.pop(number), result) for number, result in results.items()]
        for call, result in finished:
            call.finish(*result)
        with self._turn:
            self._is_sending = True
            self._send_waiting()

    def _blame(self, suspects: list[Call], lost: Lost) -> _Results:
        """Make the calls that a worker took with it again, one at a time.

        Unless one of them is seen to bring a worker down twice more, the loss is still charged to one. Otherwise a
        system that crashes by chance would get a second chance each time.
        """
        if len(suspects) < 2:
            return {call.number: (lost, lost.seconds or 0) for call in suspects}
        results = {call.number: self._alone(call) for call in suspects}
        losses = [(call, loss) for call in suspects if isinstance(loss := results[call.number][0], Lost)]
        if not any(loss.is_freeze or isinstance(self._alone(call)[0], Lost) for call, loss in losses):
            blamed = min(results, key=lambda number: isinstance(results[number][0], Exception))
            results[blamed] = Lost(f"{lost}, during this call or one beside it"), 0
        return results

    def _alone(self, call: Call) -> tuple[Any, float]:
        self._process.send_calls([call])
        if (results := next(filter(None, self._process.replies), None)) and not self._process.has_hung:
            return results[call.number]
        self._replace(lost := self._process.loss())
        return results[call.number] if results else (lost, lost.seconds or 0)

    def _replace(self, lost: Lost) -> None:
        with self._turn:
            if self._stopped:
                raise self._stopped
            if self._process.loading:
                raise cannot_load(self._process.loading, self._launch, str(lost))
            self._process = _Process(self._launch)


def cannot_load(what: str, launch: Launch, why: str) -> BadInput:
    fix = f" {FIX}" if why.startswith("ModuleNotFoundError") or what == ITSELF else ""
    return BadInput(redact(f"cannot load {what} from {launch.folder} with {launch.interpreter}: {why}.{fix}"))
