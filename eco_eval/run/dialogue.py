"""One conversation as it goes on: what the target is asked next, and the output that its turns add up to."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import msgspec

from eco_eval.errors import CallFailed
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.golden.case import Case
from eco_eval.run.trial import Trial, trial_of, usage_of
from eco_eval.targets.base import Timed
from eco_eval.transcript import Message, Transcript, UnreadableMessages, read_calls, transcript_of
from eco_eval.transcript.output import TakenTurn, reports_calls, without_history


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
