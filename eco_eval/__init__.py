"""eco_eval decides whether a change to an LLM system may ship, and notices when production drifts.

The public functions are in `eco_eval.api`.
"""

import os

# Set before any dependency is imported. A user's own value wins.
for _name, _value in {
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}.items():
    os.environ.setdefault(_name, _value)
