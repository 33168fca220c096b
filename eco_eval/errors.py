"""Every error that eco_eval raises on purpose.

EcoEvalError            ends the command
├── NotPromoted         exit 1: no version holds the stage that was asked for
├── BadInput            exit 2: config, a file or the usage is wrong
│   └── Conflict
└── CannotMeasure       exit 3: refused credentials, a spent budget, a missing model
    ├── JudgeChanged
    ├── RegistryError
    └── StoreError
        └── NotStored
CallFailed              one call went wrong: it is recorded against its case and the run goes on
"""

from collections.abc import Iterable

import msgspec

from eco_eval.messages import IN_THE_TERMINAL, Message, Steps

FAULTS_SHOWN = 50


class EcoEvalError(Exception):
    """An error whose message is written for the user."""

    in_scoring = False
    """Whether it came from a scorer or the judge, and so says nothing about the system under test."""
    exit_code = 3

    def __init__(self, messages: str | Message | Iterable[str | Message] = ()) -> None:
        given = [messages] if isinstance(messages, str | Message) else messages
        typed = (Message("", each) if isinstance(each, str) else each for each in given)
        self.messages = list({each.text: each for each in typed}.values())
        super().__init__(self.worded())

    @property
    def faults(self) -> list[str]:
        return [each.text for each in self.messages]

    def worded(self, steps: Steps = IN_THE_TERMINAL) -> str:
        shown = [each.worded(steps) for each in self.messages[:FAULTS_SHOWN]]
        hidden = len(self.messages) - len(shown)
        return "\n".join([*shown, f"... and {hidden} more"] if hidden else shown)

    def record(self) -> "ErrorRecord":
        nearest = next(kind for kind in type(self).__mro__ if kind.__module__ == __name__)
        return ErrorRecord(nearest.__name__, self.messages, self.in_scoring)


class ErrorRecord(msgspec.Struct):
    """An error as the store keeps it, so that another process can raise it again."""

    type: str
    """The nearest of this module's classes."""
    messages: list[Message]
    in_scoring: bool = False

    def error(self) -> EcoEvalError:
        error: EcoEvalError = globals()[self.type](self.messages)
        error.in_scoring = self.in_scoring
        return error


class NotPromoted(EcoEvalError):
    """No version holds that stage yet."""

    exit_code = 1


class BadInput(EcoEvalError):
    """One or more faults in what the user gave, each with its place and likely fix."""

    exit_code = 2


class Conflict(BadInput):
    """What was asked for does not fit how things stand now, such as an edit of what someone else has changed."""


def too_large(name: str, limit: int) -> BadInput:
    """The error for a file of more than `limit` bytes."""
    return BadInput(f"{name}: larger than the limit of {limit / 2**20:g} MiB. Split it.")


class CannotMeasure(EcoEvalError):
    """The work cannot go on. What was finished is kept, and the same command resumes it."""


class JudgeChanged(CannotMeasure):
    """The provider began to serve another model under the judge's name."""


class RegistryError(CannotMeasure):
    """MLflow cannot be reached, or disagrees with the store."""


class StoreError(CannotMeasure):
    """The store cannot be read or written."""


class NotStored(StoreError):
    """The store works, and has nothing under this key."""


class CallFailed(Exception):
    """A target, judge or embedder gave no usable result for one case."""

    seconds: float | None = None
    """How long the call itself took, without the time that it waited for a rate limit."""
