"""eco_eval decides whether a change to an LLM system may ship, and notices when production drifts.

The public functions are in `eco_eval.api`. `eco_eval.evaluate` needs no folder.
"""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eco_eval.api.functions import evaluate as evaluate
    from eco_eval.api.functions import evaluate_async as evaluate_async

# Set before any dependency is imported. A user's own value wins.
for _name, _value in {
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> Any:
    """They are imported on first use, so that importing the package costs nothing."""
    if name not in ("evaluate", "evaluate_async"):
        raise AttributeError(f"module 'eco_eval' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("eco_eval.api.functions"), name)
