"""Ends a run whose interpreter is frozen by one call, such as a regular expression that backtracks without end.

While compiled code holds Python's lock, no thread runs and no timeout fires. So the pool shows a heartbeat and its
calls on a board of shared memory, and a second process watches that. This file is also that process's program, which
is why it imports only the standard library.
"""

import mmap
import os
import select
import signal
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count

HEADER = struct.Struct("Qd1024p")
"""The heartbeat, the timeout (0 while nothing is watched), and the file that lists the calls that froze."""
SLOT = struct.Struct("Q248p")
"""A thread, and the name of the call that it is in."""
SLOTS = 2048
LOOK_EVERY = 0.25
GRACE = 3
"""Seconds beyond the timeout. A call that comes back within them is an ordinary timeout, and the run goes on."""


def as_written(name: str) -> bytes:
    """A call's name as it fits on the board, and on one line."""
    return name.encode(errors="replace").replace(b"\n", b" ")[:247]


class Board:
    """The shared memory in which this process shows its heartbeat and its calls to the watching process."""

    def __init__(self) -> None:
        import subprocess
        from tempfile import TemporaryFile

        with TemporaryFile() as file:
            file.truncate(HEADER.size + SLOTS * SLOT.size)
            self._memory = mmap.mmap(file.fileno(), 0)
            command = [sys.executable, "-I", "-S", __file__, str(file.fileno())]
            self._watcher = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, pass_fds=[file.fileno()]
            )
        self._beats, self._slots, self._thread = 0, count(), threading.local()

    @contextmanager
    def watched(self, timeout: float, frozen_list: str) -> Iterator[None]:
        """A handler written in Python could not run, so the watcher's SIGQUIT goes to C's `_exit`.

        That gets the signal's number, 3, which is also the exit code for "could not measure".
        """
        import ctypes

        libc = ctypes.CDLL(None)
        libc.signal.argtypes, libc.signal.restype = [ctypes.c_int, ctypes.c_void_p], ctypes.c_void_p
        before, over = libc.signal(signal.SIGQUIT, libc._exit), threading.Event()

        def keep_beating() -> None:
            while not over.wait(LOOK_EVERY / 2):
                self._beat(timeout, frozen_list)

        self._beat(timeout, frozen_list)
        (heart := threading.Thread(target=keep_beating, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            heart.join()
            self._beat(0, "")
            libc.signal(signal.SIGQUIT, before)

    def _beat(self, timeout: float, frozen_list: str) -> None:
        self._beats += 1
        HEADER.pack_into(self._memory, 0, self._beats, timeout, os.fsencode(frozen_list))

    def show(self, name: bytes) -> None:
        """Say which call this thread is in. An empty name is none."""
        thread = self._thread
        if not hasattr(thread, "place"):
            thread.place, thread.id = HEADER.size + next(self._slots) % SLOTS * SLOT.size, threading.get_native_id()
        SLOT.pack_into(self._memory, thread.place, thread.id, name)


@cache
def board_of(process: int) -> Board:
    """The board of a process. A forked process must not share its parent's."""
    return Board()


def _watch(memory: mmap.mmap, parent: int) -> None:
    # Looks are counted in place of seconds, so that a laptop that sleeps or a Ctrl-Z is not taken for a freeze.
    last_beat, looks, used_before = 0, 0, dict[int, int]()
    while not select.select([sys.stdin], [], [], LOOK_EVERY)[0] and os.getppid() == parent:
        beat, timeout, frozen_list = HEADER.unpack_from(memory)
        if beat != last_beat or not timeout or _status(parent, parent)[0] in ("T", "t"):
            last_beat, looks = beat, 0
            continue
        looks += 1
        calls = {thread: name for thread, name in SLOT.iter_unpack(memory[HEADER.size :]) if name}
        used = {thread: _status(parent, thread)[1] for thread in calls}
        if looks == 1:
            used_before = used
        elif calls and looks * LOOK_EVERY > timeout + GRACE:
            burned = {thread: used[thread] - used_before.get(thread, 0) for thread in calls}
            # Where the system does not tell which thread is busy, each call in flight has run out of time.
            culprits = {calls[thread] for thread in calls if burned[thread] >= max(burned.values()) / 2}
            _end(parent, sorted(culprits), timeout, frozen_list)
            return


def _status(process: int, thread: int) -> tuple[str, int]:
    """A thread's state and the processor time that it has used, on Linux."""
    with suppress(OSError), open(f"/proc/{process}/task/{thread}/stat") as file:
        fields = file.read().rpartition(")")[2].split()
        return fields[0], int(fields[11]) + int(fields[12])
    return "", 0


def _end(parent: int, culprits: list[bytes], timeout: float, frozen_list: bytes) -> None:
    names = b" or ".join(culprits).decode(errors="replace")
    message = (
        f"\nStopped: {''.join(filter(str.isprintable, names))} has frozen Python for longer than the timeout of "
        f"{timeout:g} s. A regular expression that backtracks is the usual cause."
    )
    try:
        if frozen_list:
            os.makedirs(os.path.dirname(frozen_list), exist_ok=True)
            with open(frozen_list, "ab") as file:
                file.write(b"".join(name + b"\n" for name in culprits))
            message += " What was finished is kept. Run it again to continue; that call then counts as timed out."
        print(message, file=sys.stderr, flush=True)
    finally:
        os.kill(parent, signal.SIGQUIT)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _watch(mmap.mmap(int(sys.argv[1]), 0), os.getppid())
