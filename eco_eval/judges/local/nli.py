"""The `local-nli` judge's second opinion: does the evidence entail the claim?"""

import math
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from eco_eval.errors import CannotMeasure
from eco_eval.judges.local.evidence import Evidence
from eco_eval.judges.local.findings import Finding
from eco_eval.judges.local.identity import NLI

FILES = ("model.safetensors", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "config.json")
_turn = threading.Lock()


def require_extra() -> None:
    """Fails before any work is done."""
    if find_spec("sentence_transformers") is None:
        raise CannotMeasure("The judge local-nli needs an extra: pip install 'eco-eval[nli]'. Or use the judge local.")


def nli_features(findings: Sequence[Finding], evidence: Evidence) -> list[list[float]]:
    """For each claim: the chances that its evidence leaves it open, and that it contradicts it."""
    rows = []
    for finding in findings:
        odds = [math.exp(logit) for logit in logits(evidence.premise(finding.claim), finding.claim.text)]
        rows.append([odds[1] / sum(odds), odds[2] / sum(odds)])
    return rows


@lru_cache(maxsize=20_000)
def logits(premise: str, claim: str) -> list[float]:
    """Entailment, neutral, contradiction."""
    with _turn:
        return _model().predict([(premise, claim)], show_progress_bar=False)[0].tolist()


@cache
def _model() -> Any:
    from sentence_transformers import CrossEncoder
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    paths = [NLI.file(name) for name in FILES]
    return CrossEncoder(str(Path(paths[0]).parent), local_files_only=True, model_kwargs={"dtype": "float32"})
