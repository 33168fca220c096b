"""One call of the system under test."""

import msgspec


class Trial(msgspec.Struct, omit_defaults=True, gc=False):
    """What one call of the target gave: an output, or an error."""

    case: str
    replicate: int
    output: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None
    latency: float = 0.0
    cost: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    model: str | None = None
    build: str | None = None
    redacted: bool = False
    """Whether a secret was struck out of it."""
