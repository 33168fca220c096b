"""Gets one usable reply out of the judge's model, or fails."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from eco_eval.errors import CallFailed, JudgeChanged
from eco_eval.judges.llm.cache import VerdictCache
from eco_eval.judges.llm.prompts import TRY_AGAIN, Prompt
from eco_eval.judges.llm.replies import BadReply, Unbacked, read_object
from eco_eval.providers.chat import Chat, Reply
from eco_eval.providers.failures import excerpt
from eco_eval.providers.settings import check_read_whole
from eco_eval.secrets import redactor

T = TypeVar("T")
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
