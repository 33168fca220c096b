"""Lets the watchdog name the call that froze Python, and a resumed run get past that call."""

import os
import types
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Generic, TypeVar

from eco_eval.errors import CallFailed
from eco_eval.run.watchdog import Board, as_written, board_of

J = TypeVar("J")


class FreezeGuard(Generic[J]):
    """Tells the watchdog which call each thread is in, and skips the calls that froze an earlier try.

    `name` describes a job's call in words. The names of the calls that froze are kept in the file `frozen_list`.
    """

    def __init__(self, name: Callable[[J], str], frozen_list: Path | None) -> None:
        self._name, self._frozen_list = name, frozen_list
        self._frozen = set(frozen_list.read_bytes().splitlines()) if frozen_list and frozen_list.exists() else set()

    def watching(self, timeout: float) -> AbstractContextManager[None]:
        return board_of(os.getpid()).watched(timeout, str(self._frozen_list or ""))

    def around(self, call: Callable[[J], Any], is_async: bool) -> Callable[[J], Any]:
        board = board_of(os.getpid())

        def guarded(job: J) -> Any:
            board.show(self._checked_name(job))
            try:
                return call(job)
            finally:
                board.show(b"")

        async def guarded_async(job: J) -> Any:
            return await _shown_in_each_step(board, self._checked_name(job), call(job))

        return guarded_async if is_async else guarded

    def _checked_name(self, job: J) -> bytes:
        if (name := as_written(self._name(job))) in self._frozen:
            raise CallFailed("timed out, and froze Python (evaluation.timeout). Does a regular expression backtrack?")
        return name


@types.coroutine
def _shown_in_each_step(board: Board, name: bytes, coroutine: Any) -> Generator[Any, Any, Any]:
    """Coroutines share a thread, so each shows its name only from one `await` to the next."""
    resume, value = coroutine.send, None
    while True:
        board.show(name)
        try:
            awaited = resume(value)
        except StopIteration as finished:
            return finished.value
        finally:
            board.show(b"")
        try:
            resume, value = coroutine.send, (yield awaited)
        except BaseException as error:
            resume, value = coroutine.throw, error
