"""Runs a case's conversation with the target, making one call for each turn."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from eco_eval.errors import BadInput, CallFailed, EcoEvalError
from eco_eval.golden.case import Case
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session, Usage
from eco_eval.run.admission import Admission
from eco_eval.run.dialogue import Dialogue
from eco_eval.run.simulator import Simulator
from eco_eval.run.trial import Interrupted, error_text, usage_of
from eco_eval.targets.base import Call, Context, OpenConversation, Timed
from eco_eval.transcript.output import taken_turns


class _User:
    """Says the scripted turns, and then whatever the simulator says."""

    def __init__(self, dialogue: Dialogue, simulator: Callable[[], Simulator]) -> None:
        assert dialogue.case.conversation is not None
        self._dialogue, self._simulator, self._conversation = dialogue, simulator, dialogue.case.conversation
        self._ended = self._failure = ""

    def next_message(self) -> str:
        """The user's next message, or an empty text once the conversation is over."""
        conversation, taken = self._conversation, self._dialogue.turns_taken
        if taken < len(conversation.turns):
            return conversation.turns[taken].user
        if self._ended or taken >= conversation.most_turns:
            self._ended = self._ended or ("max_turns" if conversation.goal else "script")
            return ""
        try:
            message, is_last = self._simulator().next_message(conversation, self._dialogue.transcript)
        except CallFailed as error:
            self._failure = f"the simulated user failed in turn {taken + 1}: {error}"
            return ""
        self._ended = "user" if is_last else ""
        return message

    def result(self) -> Timed:
        dialogue, used = self._dialogue, usage_of(self._dialogue.trials)
        if self._failure:
            return Interrupted(dialogue.output("simulator"), dialogue.latency, usage=used, reason=self._failure)
        return Timed(dialogue.output(self._ended), dialogue.latency, dialogue.first_token, used)


class Conversations:
    """Runs conversations. The engine treats each as one call, so it is stored only when it has ended."""

    def __init__(self, plan: Plan, session: Session, target: Call) -> None:
        self._target, self._meter = target, session.meter
        self._admission = Admission(session)
        self._answer_path = conventional_fields(plan.scorers).answer_path
        self._simulator: Simulator | None = None
        self._plan, self._session, self._opening = plan, session, threading.Lock()

    def hold(self, case: Case, context: Context) -> Timed:
        self._admission.enter()
        with self._opened(case, context) as (dialogue, user):
            while question := user.next_message():
                inputs, started = dialogue.inputs(question), perf_counter()
                result = self._target(inputs, context)
                dialogue.add(question, result, perf_counter() - started)
        return user.result()

    def _open_simulator(self) -> Simulator:
        """The simulator is opened only when needed, so that a smoke set of scripted turns needs no key."""
        with self._opening:
            if not (config := self._plan.settings.simulator):
                raise BadInput("A conversation has a goal, so a model must play the user. Add evaluation.simulator.")
            self._simulator = self._simulator or Simulator(config, self._session)
            return self._simulator

    @contextmanager
    def _opened(self, case: Case, context: Context) -> Iterator[tuple[Dialogue, _User]]:
        dialogue = Dialogue(case, self._answer_path, context.serving)
        context.conversation = OpenConversation()
        try:
            self._meter.check_budget()
            with context.conversation.closing:
                yield dialogue, _User(dialogue, self._open_simulator)
        except BaseException as error:
            # The engine bills a trial by its output, and there will be none.
            self._meter.record("target", Usage(cost=usage_of(dialogue.trials).cost))
            if isinstance(error, EcoEvalError) or not isinstance(error, Exception):
                raise
            raise CallFailed(f"turn {dialogue.turns_taken + 1}: {error_text(error)}") from error
        finally:
            self._admission.leave(usage_of(dialogue.trials).cost)


def as_recorded(case: Case, result: Any) -> Any:
    """Check that a recorded conversation has the same user turns as the case has today."""
    assert case.conversation is not None
    recorded = [turn.user.strip() for turn in taken_turns(result.output)]
    if any(said != turn.user.strip() for said, turn in zip(recorded, case.conversation.turns, strict=False)):
        raise CallFailed("its conversation was recorded for other turns. Record it again")
    return result
