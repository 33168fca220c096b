"""The `optimize` block."""

from eco_eval.spec.options import Options


class OptimizeConfig(Options):
    prompt: str = "prompt"
