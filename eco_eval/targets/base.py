"""What a target is told, and what it must do."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar
from uuid import uuid4

import msgspec
from pydantic import BeforeValidator, Field, model_validator

from eco_eval.golden.case import Case
from eco_eval.providers.billing import Forecast
from eco_eval.providers.session import Session, Usage
from eco_eval.spec.validation import Options


@dataclass
class OpenConversation:
    """What a target may keep from one turn of a conversation to the next."""

    kept: dict[str, Any] = field(default_factory=dict)
    closing: ExitStack = field(default_factory=ExitStack)
    """Closed after the last turn, also when a turn failed."""


class Context:
    """What a call is told besides its inputs. All the turns of a conversation get the same one."""

    __slots__ = ("_encoded", "_serving", "_session", "case", "conversation", "replicate", "run_mode")

    def __init__(self, encoded_serving: bytes, case: str, replicate: int, run_mode: str) -> None:
        self._encoded = encoded_serving
        self._serving: dict[str, Any] | None = None
        self._session = ""
        self.case = case
        self.replicate = replicate
        self.run_mode = run_mode
        self.conversation: OpenConversation | None = None

    @property
    def session(self) -> str:
        """An id that is the same for a whole conversation and for no other. A single call has one of its own."""
        self._session = self._session or str(uuid4())
        return self._session

    @property
    def serving(self) -> dict[str, Any]:
        """This call's own copy, so that a target that changes it cannot disturb another call."""
        if self._serving is None:
            self._serving = msgspec.json.decode(self._encoded)
        return self._serving

    def as_json(self) -> dict[str, Any]:
        """What a remote target is sent."""
        told = {"serving": self.serving, "replicate": self.replicate, "run_mode": self.run_mode}
        return told | {"session": self.session} if self.conversation else told

    def for_worker(self) -> list[Any]:
        """What a Python target's own context is made from."""
        session = self.session if self.conversation else ""
        return [self._encoded.decode(), self.case, self.replicate, self.run_mode, session]


class Timed(msgspec.Struct):
    """An output and how long it took, when the call also waited for its turn or was sent again."""

    output: dict[str, Any] | msgspec.Raw
    seconds: float
    first_token: float | None = None
    """The seconds until a streamed answer began."""
    usage: Usage | None = None
    """What it used, when that is known better than the output tells."""


Call = Callable[[dict[str, Any], Context], Any]
"""Returns the output, a dict or a `Timed` one. Its `usage` may hold `input_tokens`, `output_tokens`,
`cost`, `model`, and `latency` and `time_to_first_token` in seconds, which replace the engine's own timing.
`CannotMeasure` stops the run; any other exception is this call's error."""


class Target(Options):
    """The `target` block. A subclass has a field named after its kind, and writes `connect`."""

    interpreter: str | None = Field(None, min_length=1, exclude=True)
    """The Python that runs your code. By default the active environment's, the project's .venv, or eco_eval's own."""
    unsent: list[str] = Field([], exclude=True)
    """Keys of `serving` that a request may leave out, since the system has them already or does not need them."""

    takes_turns: ClassVar[bool] = True
    """Whether it is called for each turn of a conversation. If not, one call gives the whole conversation."""

    @model_validator(mode="before")
    @classmethod
    def _options_are_nested(cls, block: dict[str, Any]) -> dict[str, Any]:
        kind, declared = next(item for item in cls.model_fields.items() if item[0] not in Target.model_fields)
        options = getattr(declared.annotation, "model_fields", {})
        if stray := [key for key in block if key in options]:
            raise ValueError(f"{stray[0]} belongs inside {kind}, as in `{kind}: {{{stray[0]}: ...}}`")
        return block

    @property
    def is_remote(self) -> bool:
        """Whether the system runs elsewhere, and so can change while no file here does."""
        return False

    @property
    def is_local(self) -> bool:
        """Whether code of the project's runs here. The whole project is then part of the system."""
        return False

    def start(self, session: Session) -> None:
        """Start what takes time to come up, without waiting for it."""

    def connect(self, session: Session) -> Call:
        """A function that many threads may call at once, and that keeps to `session.timeout`.

        It makes no call itself, and raises `BadInput` if it cannot work.
        """
        raise NotImplementedError

    def identity(self, folder: Path) -> Any:
        """All that says which system this is, for the candidate's hash. Never a secret."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def serving_faults(self, serving: dict[str, Any]) -> Iterator[str]:
        """Why no case can be sent with this serving config."""
        yield from ()

    def case_faults(self, case: Case, serving: dict[str, Any]) -> Iterator[str]:
        """Why this case cannot be sent, such as an input that a template needs. Asked before any call is made."""
        yield from ()

    def estimate(self, case: Case, serving: dict[str, Any]) -> Forecast | None:
        """The likely tokens and cost of one call, if they can be known in advance."""
        return None


def short_form(key: str, full_form: type[Options]) -> BeforeValidator:
    """Lets `kind: VALUE` stand for `kind: {key: VALUE}`."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else {} if value is None else value,
        json_schema_input_type=str | full_form,
    )
