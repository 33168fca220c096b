"""Dagster's entry point: the ecosystems in ECO_EVAL_ECOSYSTEMS, or else the examples."""

import os
from pathlib import Path

from eco_eval.defs.build import build_definitions

defs = build_definitions(os.environ.get("ECO_EVAL_ECOSYSTEMS") or Path(__file__).parent / "examples")
