"""Holds a case's conversation with the target, making one call for each turn."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import fmean
from time import perf_counter
from typing import Any

import msgspec

from eco_eval.errors import BadInput, CallFailed, EcoEvalError
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.golden.case import Case
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session, Usage
from eco_eval.run.simulator import Simulator
from eco_eval.run.trial import Interrupted, Trial, error_text, trial_of, usage_of
from eco_eval.targets.base import Call, Context, OpenConversation, Timed
from eco_eval.transcript import Message, Transcript, UnreadableMessages, read_calls, transcript_of
from eco_eval.transcript.output import TakenTurn, reports_calls, taken_turns, without_history


@dataclass
class Dialogue:
    """The turns of a conversation so far. Each output is checked and copied, since a target may change it later."""

    case: Case
    answer_path: str
    serving: dict[str, Any]
    transcript: Transcript = field(default_factory=Transcript)
    trials: list[Trial] = field(default_factory=list)
    _turns: list[TakenTurn] = field(default_factory=list)
    _written: int = 0
    _paid_for: list[Any] = field(default_factory=list)
    """The messages that the target has returned. An agent with a memory repeats them, with their usage."""
    _first_tokens: list[float] = field(default_factory=list)

    def inputs(self, question: str) -> dict[str, Any]:
        """The target's own copy of the case's inputs, with this question and all that was said before it."""
        history = [*(self.case.inputs.get("history") or []), *self.transcript.as_history()]
        return msgspec.json.decode(msgspec.json.encode(self.case.inputs | {"question": question, "history": history}))

    def add(self, question: str, result: Any, seconds: float) -> None:
        """Add the target's reply. Raises `CallFailed` if it is not a valid output."""
        trial = trial_of(self.case, 0, result, seconds, str, self.serving, self._paid_for)
        self.trials.append(trial)
        if trial.error is not None:
            raise CallFailed(trial.error)
        if isinstance(result, Timed) and result.first_token is not None:
            self._first_tokens.append(result.first_token)
        returned = result if isinstance(result, dict) else result.output
        # What followed from `messages` must be worked out again, since they may repeat the earlier turns.
        output = {name: value for name, value in msgspec.json.decode(trial.output).items() if name in returned}
        if isinstance(output.get("messages"), list):
            self._paid_for += output["messages"]
        said = Transcript([Message("user", question), *self._reply(question, output).messages])
        self.transcript.messages += said.messages
        start, self._written = self._written, self._written + len(said.as_chat_messages())
        if has_messages := reports_calls(output):
            del output["messages"]
            output = {"answer": said.answer, "trajectory": [call.name for call in said.calls]} | output
        self._turns.append(TakenTurn(question, output, (start, self._written) if has_messages else None))

    def output(self, ended: str) -> dict[str, Any]:
        """The last turn's fields, beside the messages, calls, contexts and usage of all of them."""
        outputs = [turn.output for turn in self._turns]
        whole = dict(outputs[-1]) if outputs else {}
        if states := [output["state"] for output in outputs if "state" in output]:
            whole["state"] = states[-1]
        if any("trajectory" in output for output in outputs):
            whole["trajectory"] = self._all_calls()
        else:
            whole["answers_only"] = True
        retrieved = [output["contexts"] for output in outputs if isinstance(output.get("contexts"), list)]
        if contexts := {as_text(item): item for items in retrieved for item in items}:
            whole["contexts"] = list(contexts.values())
        # Every turn must come from the build under test.
        if len(builds := {trial.build or "no build" for trial in self.trials}) > 1:
            whole["build"] = " and ".join(sorted(builds))
        return whole | {
            "messages": self.transcript.as_chat_messages(),
            "turns": msgspec.to_builtins(self._turns),
            "ended": ended,
            "usage": self._usage(),
        }

    @property
    def turns_taken(self) -> int:
        return len(self._turns)

    @property
    def latency(self) -> float:
        """The mean time that the user waited for a reply."""
        return fmean(trial.latency for trial in self.trials) if self.trials else 0.0

    @property
    def first_token(self) -> float | None:
        return fmean(self._first_tokens) if self._first_tokens else None

    def _reply(self, question: str, output: dict[str, Any]) -> Transcript:
        answer = lookup(output, self.answer_path)
        if answer is MISSING and not output.keys() & {"messages", "trajectory"}:
            answer = {name: value for name, value in output.items() if name not in ("usage", "build")}
        try:
            returned = without_history({"messages": output.get("messages")}, self.case.inputs.get("history"))
            told = transcript_of(returned).reply_to(question, self.transcript)
            own = {"messages": told.as_chat_messages(), "trajectory": output.get("trajectory"), "answer": answer}
            reply = transcript_of(own)
        except UnreadableMessages as error:
            raise CallFailed(f"its messages or tool calls cannot be read: {error}") from None
        return reply if reply.messages else Transcript([Message("assistant")])

    def _all_calls(self) -> list[str]:
        return [call.name for turn in self._turns for call in read_calls(turn.output.get("trajectory"))]

    def _usage(self) -> dict[str, Any]:
        used = usage_of(self.trials)
        tokens = {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens}
        total: dict[str, Any] = tokens | {"calls": used.calls}
        if used.known_cost is not None:
            total["cost"] = used.cost
        return {"model": min(used.models)} | total if used.models else total


class Admission:
    """Makes a conversation wait until the budget is likely to cover it.

    A conversation that the budget cuts short is paid for and then lost. If many started at once, none might finish.
    """

    def __init__(self, session: Session) -> None:
        self._meter, self._patience = session.meter, session.timeout
        self._changed = threading.Condition()
        self._open = self._ended = 0
        self._target_cost = 0.0

    def enter(self) -> None:
        """Wait for room in the budget. The first conversation runs alone, to learn what one costs."""
        with self._changed:
            # The wait has a limit, because a conversation whose target hangs never calls `leave`.
            while not self._has_room() and self._changed.wait(self._patience):
                pass
            self._open += 1

    def leave(self, target_cost: float) -> None:
        with self._changed:
            self._open -= 1
            self._ended += 1
            self._target_cost += target_cost
            self._changed.notify_all()

    def _has_room(self) -> bool:
        if self._meter.max_cost is None or not self._open:
            return True
        if not self._ended:
            return False
        spent = self._target_cost + self._meter.usage["simulator"].cost
        return max(spent, self._meter.spent) + (self._open + 1) * spent / self._ended <= self._meter.max_cost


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
    recorded = [turn.user.strip() for turn in taken_turns(msgspec.json.decode(result.output))]
    if any(said != turn.user.strip() for said, turn in zip(recorded, case.conversation.turns, strict=False)):
        raise CallFailed("its conversation was recorded for other turns. Record it again")
    return result
