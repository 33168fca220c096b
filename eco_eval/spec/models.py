"""Which models to call, and where."""

import os
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, PrivateAttr, model_validator

from eco_eval.secrets import read_secret
from eco_eval.spec.lessons import Lesson
from eco_eval.spec.options import Options, Share, VariableName
from eco_eval.spec.validation import validate_options

OPENAI_URL = "https://api.openai.com/v1"


def check_url(url: str) -> str:
    """Refuse what is not an http(s) URL, or has a password in it."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should be a URL that starts with http:// or https://")
    if "@" in parts.netloc:
        raise ValueError("should not hold a user or password. Name an environment variable for the secret")
    return url


def default_url() -> str:
    """Where the OpenAI SDK goes when it is given no URL, and so where OPENAI_API_KEY belongs."""
    return (os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI_URL).rstrip("/")


def judge_override() -> str | None:
    """The model that JUDGE_MODEL names, if it is set."""
    return os.environ.get("JUDGE_MODEL", "").strip() or None


class Price(Options):
    """What a million tokens cost."""

    input: float = Field(ge=0)
    output: float = Field(0, ge=0)

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class ModelConfig(Options):
    """A hosted or self-hosted model."""

    model: str = Field(min_length=1)
    provider: Literal["openai", "bedrock"] = "openai"
    """`openai` is any OpenAI-compatible endpoint."""
    base_url: Annotated[str, AfterValidator(check_url)] | None = None
    """The endpoint. By default OPENAI_BASE_URL, or else the provider's own."""
    api_key_env: VariableName | None = None
    """The environment variable that holds the key. Without it, a `base_url` is sent no key."""
    region: str | None = None
    """For Bedrock. By default, that of the AWS configuration."""
    temperature: float | None = Field(None, ge=0)
    max_tokens: int | None = Field(None, ge=1)
    """The most tokens that a reply may have."""
    parameters: dict[str, JsonValue] = {}
    """Further fields of each request, such as `reasoning_effort` or `seed`."""
    price: Price | None = None
    """What a million tokens cost. Without it no cost is shown, and `max_cost` cannot be used."""
    requests_per_minute: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _fits_provider(self) -> Self:
        if self.provider == "bedrock" and self.api_key_env:
            raise ValueError("Bedrock signs with your AWS credentials. Remove api_key_env")
        if self.provider != "bedrock" and self.region:
            raise ValueError("region is for Bedrock. Add `provider: bedrock`, or remove it")
        if taken := {"model", "messages", "stream", "n"} & set(self.parameters):
            raise ValueError(f"parameters cannot set {', '.join(sorted(taken))}. Remove it")
        return self

    @property
    def endpoint(self) -> str:
        """Where calls go."""
        if self.base_url:
            return self.base_url.rstrip("/")
        return default_url() if self.provider == "openai" else f"bedrock:{self.region or 'default'}"

    def api_key(self) -> str | None:
        """The key to send, if any. OPENAI_API_KEY is sent only to the endpoint that it belongs to."""
        if self.api_key_env:
            return read_secret(self.api_key_env)
        if self.endpoint == default_url() and (self.endpoint == OPENAI_URL or os.environ.get("OPENAI_API_KEY")):
            return read_secret("OPENAI_API_KEY")
        return None

    def identity(self) -> dict[str, Any]:
        """The settings that can change a reply. Keys, prices and rate limits are left out."""
        parts = urlsplit(self.endpoint)
        without_password = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        settings = self.model_dump(include={"temperature", "max_tokens", "parameters"}, exclude_defaults=True)
        return {"model": self.model, "endpoint": without_password, **settings}


class JudgeConfig(ModelConfig):
    """The model that grades answers."""

    model: str = Field("local", min_length=1)
    """`local` needs no key. JUDGE_MODEL overrides this."""
    embeddings: ModelConfig | None = None
    """The model that compares questions, for answer relevance. By default a local one."""
    max_context_chars: int = Field(48_000, ge=500)
    """The most retrieved text in one call to an LLM judge. More is split over several calls."""
    guidance: str | None = Field(None, max_length=20_000)
    """Your own words on what counts as supported or right. An LLM judge is given them with every question."""
    labels: str | None = None
    """A file of people's labels for a random part of the outputs."""
    min_agreement: Share | None = None
    """The balanced accuracy against people's labels that the judge must reach for a promotion."""
    lessons: str | None = None
    """A file of what the judge has learned from labels. `eco-eval learn` writes it, and sets this key."""
    _lessons: dict[str, Lesson] = PrivateAttr({})

    @property
    def learned(self) -> dict[str, Lesson]:
        """The lessons that this very model learned, by metric."""
        return {metric: lesson for metric, lesson in self._lessons.items() if lesson.judge == self.model}

    def taught(self, lessons: dict[str, Lesson]) -> Self:
        """The same judge, with these lessons in place of any others."""
        judge = self.model_copy()
        judge._lessons = lessons
        return judge

    def with_options(self, **options: object) -> Self:
        """The same judge, changed by those of a command's options that were given."""
        given = {key: value for key, value in options.items() if value is not None}
        # A key belongs to its endpoint, and must not follow the judge to another.
        kept = self.model_dump(exclude_unset=True, exclude={"api_key_env"} if "base_url" in given else None)
        return validate_options(type(self), kept | given).taught(self.learned)
