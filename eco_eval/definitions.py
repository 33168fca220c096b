"""Dagster's entry point: the ecosystems in ECO_EVAL_ECOSYSTEMS, or else the examples."""

import gc
import os
from pathlib import Path

import dagster as dg

from eco_eval.defs.build import build_definitions
from eco_eval.defs.instance import on_workers

# Each run has a new process, whose imports and cases make many objects and almost no garbage.
gc.set_threshold(100_000)

defs = dg.Definitions.merge(
    build_definitions(os.environ.get("ECO_EVAL_ECOSYSTEMS") or Path(__file__).parent / "examples"),
    # The UI's Materialize button uses none of our jobs, and would start a process for each step.
    dg.Definitions(executor=None if on_workers() else dg.in_process_executor),
)
