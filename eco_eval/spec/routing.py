"""The `routing` block."""

from pydantic import JsonValue

from eco_eval.spec.options import Options


class RoutingConfig(Options):
    modes: dict[str, dict[str, JsonValue]]
