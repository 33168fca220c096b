"""Which models to call and where, and what a judge has learned from people's labels."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, PrivateAttr, model_validator

from eco_eval.errors import BadInput
from eco_eval.files.location import read_text
from eco_eval.files.yaml_file import YamlFile
from eco_eval.secrets import read_secret
from eco_eval.spec.validation import Options, Share, VariableName, validate, validate_options

LESSONS_FILE = "judge-lessons.yaml"
MAX_LESSONS_BYTES = 2**20
LabelledTask = Literal["support", "correctness", "grade"]


class GradedExample(Options):
    """An answer as the judge would see it, with people's verdict."""

    question: str = ""
    answer: str
    contexts: list[str] = []
    references: list[str] = []
    criteria: str = ""
    passes: bool


class Lesson(Options):
    """What one judge learned about one metric."""

    judge: str
    """The model that learned it. Any other ignores it."""
    task: LabelledTask
    criteria: str = ""
    """For a rubric, the criteria that it was learned under. The lesson is ignored once they change."""
    cut_off: float = Field(0.5, gt=0, lt=1)
    """For a local judge, the confidence from which an answer passes."""
    examples: list[GradedExample] = []
    """For an LLM judge."""
    accuracy: Share = 1
    """The balanced accuracy on labels that were held out while learning."""
    learned_from: str = ""
    """The hashes of the outputs that it learned from. Agreement measured on them is capped at `accuracy`."""


class Lessons(Options):
    """The content of the file."""

    metrics: dict[str, Lesson] = {}


def read_lessons(path: Path) -> Lessons:
    source = YamlFile(str(path), read_text(path, MAX_LESSONS_BYTES))
    return validate(Lessons, source.data or {}, source)


class Api(NamedTuple):
    """A provider that takes a key, with the variables that its own SDK reads."""

    url: str
    url_variable: str
    key_variables: tuple[str, ...]

    @property
    def default_url(self) -> str:
        """Where calls go without a `base_url`, and so where the key in those variables belongs."""
        return (os.environ.get(self.url_variable, "").strip() or self.url).rstrip("/")


APIS = {
    "openai": Api("https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
    "anthropic": Api("https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",)),
    "google": Api(
        "https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL", ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    ),
    "azure": Api("", "AZURE_OPENAI_ENDPOINT", ("AZURE_OPENAI_API_KEY",)),
}
"""Bedrock and Vertex AI take their cloud's credentials instead."""


def check_url(url: str) -> str:
    """Refuse what is not an http(s) URL, or has a password in it."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should be a URL that starts with http:// or https://")
    if "@" in parts.netloc:
        raise ValueError("should not hold a user or password. Name an environment variable for the secret")
    return url


def judge_override() -> str | None:
    """The model that JUDGE_MODEL names, if it is set."""
    return os.environ.get("JUDGE_MODEL", "").strip() or None


class Price(Options):
    """What a million tokens cost."""

    input: float = Field(ge=0)
    output: float = Field(0, ge=0)
    cached_input: float | None = Field(None, ge=0)
    """For input that the provider reads from its cache. By default the same as `input`."""

    def of(self, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float:
        saved = 0 if self.cached_input is None else cached_tokens * (self.input - self.cached_input)
        return (input_tokens * self.input - saved + output_tokens * self.output) / 1e6


class ModelConfig(Options):
    """A hosted or self-hosted model."""

    model: str = Field(min_length=1)
    provider: Literal["openai", "anthropic", "google", "vertex", "azure", "bedrock"] = "openai"
    """`openai` is any OpenAI-compatible endpoint."""
    base_url: Annotated[str, AfterValidator(check_url)] | None = None
    """The endpoint. By default the provider's own, or what its variable names, such as OPENAI_BASE_URL."""
    api_key_env: VariableName | None = None
    """The environment variable that holds the key. Without it, a `base_url` is sent no key."""
    region: str | None = None
    """For Bedrock and Vertex AI. By default, that of the cloud's own configuration."""
    project: str | None = None
    """For Vertex AI. By default GOOGLE_CLOUD_PROJECT, or else that of the credentials."""
    temperature: float | None = Field(None, ge=0)
    max_tokens: int | None = Field(None, ge=1)
    """The most tokens that a reply may have."""
    parameters: dict[str, JsonValue] = {}
    """Further fields of each request, such as `reasoning_effort` or `seed`."""
    price: Price | None = None
    """What a million tokens cost. By default the cost that the provider reports, or else its list price."""
    requests_per_minute: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _fits_provider(self) -> Self:
        if self.provider not in APIS and self.api_key_env:
            raise ValueError(f"{self.provider} is called with your cloud credentials. Remove api_key_env")
        if self.provider in APIS and self.region:
            raise ValueError("region is for Bedrock and Vertex AI. Add `provider: bedrock` or `vertex`, or remove it")
        if self.provider != "vertex" and self.project:
            raise ValueError("project is for Vertex AI. Add `provider: vertex`, or remove it")
        if taken := {"model", "messages", "stream", "n"} & set(self.parameters):
            raise ValueError(f"parameters cannot set {', '.join(sorted(taken))}. Remove it")
        return self

    @property
    def endpoint(self) -> str:
        """Where calls go."""
        if self.base_url:
            return self.base_url.rstrip("/")
        return (
            APIS[self.provider].default_url if self.provider in APIS else f"{self.provider}:{self.region or 'default'}"
        )

    @property
    def is_at_default_address(self) -> bool:
        return self.provider in APIS and self.endpoint == APIS[self.provider].default_url

    def api_key(self) -> str | None:
        """The key to send, if any. One such as OPENAI_API_KEY is sent only to the endpoint that it belongs to."""
        if not self.endpoint:
            raise BadInput("Azure needs an address. Add `base_url: https://RESOURCE.openai.azure.com`.")
        variable = self.api_key_env
        # Every resource on Azure has an address of its own.
        if not variable and (self.is_at_default_address or self.provider == "azure"):
            api = APIS[self.provider]
            needed = api.key_variables[0] if self.endpoint == api.url else None
            variable = next(filter(os.environ.get, api.key_variables), needed)
        if variable and not ((key := read_secret(variable)).isascii() and key.isprintable()):
            raise BadInput(f"{variable} holds a line break, or a character that no key has. Copy the key again.")
        return key if variable else None

    def identity(self) -> dict[str, Any]:
        """The settings that can change a reply. Keys, prices and rate limits are left out."""
        parts = urlsplit(self.endpoint)
        without_password = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        named = {"temperature", "max_tokens", "parameters", "project"}
        settings = self.model_dump(include=named, exclude_defaults=True)
        if self.provider not in ("openai", "bedrock"):
            settings["provider"] = self.provider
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
        # Keys and credentials belong to their endpoint, and must not follow the judge to another.
        address = {"provider", "base_url", "api_key_env", "region", "project"}
        kept = self.model_dump(exclude_unset=True, exclude=address if {"provider", "base_url"} & set(given) else None)
        return validate_options(type(self), kept | given).taught(self.learned)
