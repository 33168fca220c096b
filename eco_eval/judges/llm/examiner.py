"""Gets one usable reply out of the judge's model, and stores it, so that a question is paid for only once."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar, cast

import msgspec

from eco_eval.errors import CallFailed, JudgeChanged, StoreError
from eco_eval.judges.llm.prompts import TRY_AGAIN, Prompt
from eco_eval.judges.llm.replies import BadReply, Unbacked, read_object
from eco_eval.providers.chat import Chat, Reply, check_read_whole
from eco_eval.providers.failures import excerpt
from eco_eval.providers.session import Session, Usage
from eco_eval.secrets import redactor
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


Reader = Callable[[dict[str, Any], Prompt], T]
ATTEMPTS = 4
MAX_TOKENS = 2048


class Examiner:
    """Asks the model, and asks again if its reply cannot be used.

    The second prompt names the fault, because at temperature 0 the same prompt would fail in the same way.
    """

    def __init__(self, chat: Chat, cache: VerdictCache, revision: str | None) -> None:
        self._chat = chat
        self._cache = cache
        self._revision = revision
        self._redact = redactor()

    def ask(self, prompt: Prompt, kind: type[T], read: Reader[T]) -> T:
        with self._chat.pacer.slots.kept():
            return self._cache.get([prompt.messages(), prompt.schema], kind, lambda: self._ask_afresh(prompt, read))

    def _ask_afresh(self, prompt: Prompt, read: Reader[T]) -> tuple[T, str]:
        room, postscript, asked_for_evidence = self._chat.config.max_tokens or MAX_TOKENS, "", False
        for attempt in range(1, ATTEMPTS + 1):
            reply = self._complete(prompt, postscript, room)
            if reply.cut_off:
                problem = f"it was cut off at {room} tokens. Raise judge.max_tokens"
                room *= 2
                continue
            try:
                return read(read_object(self._redact(reply.text), prompt), prompt), reply.model
            except BadReply as fault:
                if isinstance(fault, Unbacked):
                    # Judges invent evidence where there is none, so dropping these cases would raise the score.
                    if asked_for_evidence:
                        self._chat.pacer.note("Where the judge made up its evidence, its approval was not counted.")
                        return cast(T, fault.verdicts), reply.model
                    asked_for_evidence = True
                problem = f"{fault}. It said: {excerpt(reply.text)[:120]!r}"
                postscript = TRY_AGAIN.format(attempt=attempt, problem=fault)
        raise CallFailed(f"{reply.model} gave no usable reply in {ATTEMPTS} tries. Of the last, {problem}")

    def _complete(self, prompt: Prompt, postscript: str, room: int) -> Reply:
        temperature = self._chat.config.temperature or 0
        messages = prompt.messages(postscript)
        reply = self._chat.complete(messages, schema=prompt.schema, temperature=temperature, max_tokens=room)
        if self._revision and reply.model != self._revision:
            raise JudgeChanged(
                f"The judge {self._chat.config.model} was {self._revision}, and now {reply.model} replies. "
                "Run this again to score everything with one model, or name a fixed version."
            )
        check_read_whole(messages, reply)
        return reply
