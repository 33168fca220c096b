"""Asks for new prompts, and keeps each one, so that a resumed search retraces its steps."""

from collections.abc import Callable, Sequence

from eco_eval.errors import CallFailed, CannotMeasure, EcoEvalError
from eco_eval.experiments.tuning.goal import Goal
from eco_eval.experiments.tuning.records import Attempt
from eco_eval.experiments.tuning.request import read_reply, write_request
from eco_eval.experiments.tuning.results import Result
from eco_eval.judges.llm.prompts import TEXT, object_schema
from eco_eval.messages import Message
from eco_eval.progress import track
from eco_eval.providers.chat import open_chat
from eco_eval.providers.session import Session, Usage
from eco_eval.run.trial import describe
from eco_eval.secrets import redact
from eco_eval.spec.config import ProposerConfig
from eco_eval.store import Store

TEMPERATURE = 1.0
SECONDS_TO_PROPOSE = 3600
REPLY = {"title": "proposal", **object_schema(prompt=TEXT)}


class Proposer:
    """Writes a new prompt each time it is called. `before_call` may raise an error, to stop at a budget."""

    def __init__(
        self, goal: Goal, store: Store, prefix: str, session: Session, before_call: Callable[[], None]
    ) -> None:
        self._goal, self._store, self._prefix, self._before_call = goal, store, prefix, before_call
        self._ask = _connect(goal.proposer, session)

    def __call__(self, history: Sequence[Attempt], failures: Sequence[Result]) -> str:
        key, options = f"{self._prefix}/prompts/{len(history)}.json", self._goal.options
        if (prompt := self._store.find(key, str)) is None:
            self._before_call()
            with track(f"Writing proposal {len(history)} of {options.rounds * options.proposals}"):
                prompt = redact(read_reply(self._reply_to(write_request(self._goal.metric, history, failures))))
            self._store.save(key, prompt)
        return prompt

    def _reply_to(self, request: str) -> str:
        try:
            reply = self._ask(request)
            if not isinstance(reply, str):
                raise CallFailed(f"it returned a {type(reply).__name__}, not text")
        except EcoEvalError:
            raise
        except Exception as error:
            raise CannotMeasure(
                Message("proposer", f"The proposer failed: {describe(error, redact)}.", "repeat")
            ) from error
        return reply


def _connect(config: ProposerConfig, session: Session) -> Callable[[str], object]:
    if config.python:
        function = session.user_code.function(config.python, 1, SECONDS_TO_PROPOSE, scoring=True)
        _ = function.signature

        def call(request: str) -> object:
            session.meter.record("proposer", Usage(calls=1))
            return function("plain", request)

        return call
    chat = open_chat(config, session, "proposer")
    temperature = TEMPERATURE if config.temperature is None else config.temperature

    def ask(request: str) -> str:
        reply = chat.complete([{"role": "user", "content": request}], schema=REPLY, temperature=temperature)
        if reply.cut_off:
            raise CallFailed("its reply was cut off. Raise optimize.proposer.max_tokens")
        return reply.text

    return ask
