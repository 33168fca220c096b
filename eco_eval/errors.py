"""Every error that eco_eval raises on purpose.

EcoEvalError            ends the command
├── NotPromoted         exit 1: no version holds the stage that was asked for
├── BadInput            exit 2: config, a file or the usage is wrong
└── CannotMeasure       exit 3: refused credentials, a spent budget, a missing model
    ├── JudgeChanged
    ├── RegistryError
    └── StoreError
        └── NotStored
CallFailed              one call went wrong: it is recorded against its case and the run goes on
"""

from collections.abc import Iterable

FAULTS_SHOWN = 50


class EcoEvalError(Exception):
    """An error whose message is written for the user."""

    in_scoring = False
    """Whether it came from a scorer or the judge, and so says nothing about the system under test."""
    exit_code = 3


class NotPromoted(EcoEvalError):
    """No version holds that stage yet."""

    exit_code = 1


class BadInput(EcoEvalError):
    """One or more faults in what the user gave, each with its place and likely fix."""

    exit_code = 2

    def __init__(self, faults: str | Iterable[str]) -> None:
        self.faults = [faults] if isinstance(faults, str) else list(dict.fromkeys(faults))
        shown = self.faults[:FAULTS_SHOWN]
        if hidden := len(self.faults) - len(shown):
            shown.append(f"... and {hidden} more")
        super().__init__("\n".join(shown))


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
