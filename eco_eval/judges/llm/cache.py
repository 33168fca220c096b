"""Stores an LLM judge's verdicts, so that the same question is paid for only once."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

import msgspec

from eco_eval.errors import StoreError
from eco_eval.providers.session import Session, Usage
from eco_eval.store.base import Append
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key

T = TypeVar("T")


class _Entry(msgspec.Struct, array_like=True, gc=False):
    key: str
    model: str | None
    verdict: msgspec.Raw


class VerdictCache:
    """One judge's stored verdicts. Each is stored before it is used, and equal requests at once share one call."""

    def __init__(self, session: Session, judge: object) -> None:
        self._session = session
        self._prefix = Key.JUDGE_CACHE(digest(judge))
        self._entries = self._load()
        self._in_flight: dict[str, Future[_Entry]] = {}
        self._append: Append | None = None
        self._turn = threading.Lock()

    def get(self, request: object, kind: type[T], ask: Callable[[], tuple[T, str | None]]) -> T:
        """`ask` gives a verdict and the model that gave it. What it raises is not kept."""
        key = digest(request)
        with self._turn:
            entry, shared = self._entries.get(key), self._in_flight.get(key)
            if not entry and not shared:
                self._in_flight[key] = Future()
        if shared:
            entry = shared.result()
        if entry:
            self._session.meter.record("judge", Usage(cached=1, models={entry.model} if entry.model else set()))
        else:
            entry = self._fill(key, ask)
        return msgspec.json.decode(entry.verdict, type=kind)

    def _fill(self, key: str, ask: Callable[[], tuple[object, str | None]]) -> _Entry:
        promise = self._in_flight[key]
        try:
            verdict, model = ask()
            self._keep(entry := _Entry(key, model, msgspec.Raw(msgspec.json.encode(verdict))))
            promise.set_result(entry)
            return entry
        except BaseException as error:
            promise.set_exception(error)
            raise
        finally:
            with self._turn:
                del self._in_flight[key]

    def _keep(self, entry: _Entry) -> None:
        with self._turn:
            if self._session.cache and not self._append:
                self._append = self._session.closing.enter_context(self._session.cache.journal(self._prefix))
            self._entries[entry.key] = entry
        if self._append:
            self._append(msgspec.json.encode(entry) + b"\n")

    def _load(self) -> dict[str, _Entry]:
        store = self._session.cache
        try:
            return {entry.key: entry for entry in store.replay(self._prefix, _Entry)} if store else {}
        except StoreError as error:
            raise StoreError(f"{error} It is only the judge's cache, so {self._prefix} is safe to delete.") from error
