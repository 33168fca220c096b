"""Which models to call, and where."""

from eco_eval.spec.options import Options, Share, VariableName


class ModelConfig(Options):
    """A hosted or self-hosted model."""

    model: str
    base_url: str | None = None
    """An OpenAI-compatible endpoint."""
    api_key_env: VariableName | None = None
    """The environment variable that holds the key."""


class JudgeConfig(ModelConfig):
    """The model that grades answers."""

    model: str = "local"
    """`local` needs no key. JUDGE_MODEL overrides this."""
    labels: str | None = None
    """A file of people's labels for a random part of the outputs."""
    min_agreement: Share | None = None
    """The balanced accuracy against `labels` that the judge needs before it may promote."""
