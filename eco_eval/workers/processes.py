"""Starts processes and makes folders that are gone when eco_eval ends, even if it is killed.

This file is also the program of the keeper: a small process that is told of each, and clears up when its input closes.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import psutil

_APART: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    _APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
MARK = "ECO_EVAL_STARTED"
"""A variable that descendants inherit, by which they are found once their parent has died."""
_marks: dict[int, str] = {}
_telling = threading.Lock()


def start(command: str | Sequence[str], env: Mapping[str, str], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a process in a group of its own. Pass it to `end` or `release` afterwards."""
    _tell_keeper()
    variables = {**env, MARK: (mark := os.urandom(8).hex())}
    process: subprocess.Popen[bytes] = subprocess.Popen(command, env=variables, **options, **_APART)
    _marks[process.pid] = mark
    _tell_keeper(process.pid, mark)
    return process


def end(process: "subprocess.Popen[bytes]", patience: float = 0) -> None:
    """Kill it and all that it started, unless they leave within `patience` seconds."""
    if (mark := _marks.get(process.pid)) is None and process.poll() is not None:
        return
    # One that is dying may still look alive, and have lost its children already.
    family = family_of(process.pid) if process.poll() is None else []
    family += [] if patience and family else _marked(mark)
    if patience:
        if process.stdin:
            with suppress(OSError):
                process.stdin.close()
        else:
            _signal_group(process.pid, signal.SIGTERM)
        # `wait` with a timeout would poll, and be late by up to 50 ms.
        (waiting := threading.Thread(target=process.wait, daemon=True)).start()
        waiting.join(patience)
    _kill(process.pid, family)
    process.wait()
    release(process)


def release(process: "subprocess.Popen[bytes]") -> None:
    """It has ended by itself, so its id may soon be another's."""
    _marks.pop(process.pid, None)
    _tell_keeper(process.pid, False)


def how_it_ended(code: int) -> str:
    with suppress(ValueError):
        return signal.Signals(-code).name
    return f"exit code {code}"


@contextmanager
def scratch_folder(prefix: str) -> Iterator[Path]:
    """A temporary folder that only this user can read."""
    with tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True) as folder:
        _tell_keeper(folder, True)
        yield Path(folder).resolve()
    _tell_keeper(folder, False)


def family_of(process_id: int) -> "list[psutil.Process]":
    """The process and its descendants, of which some may have left its group."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(process_id)
        return [process, *process.children(recursive=True)]
    return []


def files_held_open(process_id: int) -> Iterator[tuple[str, bool]]:
    """Each file that the process or a descendant has open, and whether it is known to be open for writing."""
    import psutil

    for member in family_of(process_id):
        with suppress(psutil.Error):
            yield from ((file.path, getattr(file, "mode", "r") != "r") for file in member.open_files())


def _marked(mark: str | None) -> "list[psutil.Process]":
    import psutil

    everyone = psutil.process_iter(["environ"]) if mark else ()
    return [each for each in everyone if (each.info["environ"] or {}).get(MARK) == mark]


def _kill(group: int, family: "list[psutil.Process]") -> None:
    import psutil

    for member in family:
        with suppress(psutil.Error):
            member.kill()
    _signal_group(group, getattr(signal, "SIGKILL", signal.SIGTERM))


def _signal_group(group: int, number: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)


def _tell_keeper(*news: object) -> None:
    with _telling, suppress(OSError):
        keeper = _keeper_of(os.getpid())
        if news and keeper.stdin:
            keeper.stdin.write(json.dumps(news).encode() + b"\n")


@cache
def _keeper_of(_process_id: int) -> "subprocess.Popen[bytes]":
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": tempfile.gettempdir()}
    return subprocess.Popen([sys.executable, "-P", __file__], stdin=subprocess.PIPE, bufsize=0, **quiet, **_APART)


if __name__ == "__main__":
    _kept = {each: mark for each, mark in dict(map(json.loads, sys.stdin)).items() if mark}
    for _group in (each for each in _kept if isinstance(each, int)):
        _kill(_group, family_of(_group) + _marked(_kept[_group]))
    for _folder in (each for each in _kept if isinstance(each, str)):
        shutil.rmtree(_folder, ignore_errors=True)
