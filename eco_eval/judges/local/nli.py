"""The `local-nli` judge's second opinion: does the evidence entail the claim?"""

import math
import threading
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from eco_eval.errors import CannotMeasure
from eco_eval.judges.local.evidence import Evidence
from eco_eval.judges.local.findings import Observation
from eco_eval.judges.local.identity import NLI
from eco_eval.judges.local.statement import without_pointers

FILES = ("model.safetensors", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "config.json")
BATCH = 8
_turn = threading.Lock()


class Opinion(NamedTuple):
    """The model's logits."""

    entailment: float
    neutral: float
    contradiction: float

    def chance(self, logit: float) -> float:
        return math.exp(logit) / sum(map(math.exp, self))


OBVIOUS = Opinion(5, -3, -3)
"""What the model says of a copied sentence, without the cost of asking."""


def require_extra() -> None:
    """Fails before any work is done."""
    if find_spec("sentence_transformers") is None:
        raise CannotMeasure("The judge local-nli needs the nli extra: pip install sentence-transformers. Or use local.")


def opinions(findings: Sequence[Observation], evidence: Evidence) -> list[Opinion]:
    """Each claim against the sentences that cover most of it."""
    pairs = {
        index: (evidence.premise(finding.claim), without_pointers(finding.claim.text))
        for index, finding in enumerate(findings)
        if not _is_obvious(finding)
    }
    asked = dict(zip(pairs, logits(list(pairs.values())), strict=True)) if pairs else {}
    return [Opinion(*asked.get(index, OBVIOUS)) for index in range(len(findings))]


def logits(pairs: list[tuple[str, str]]) -> list[list[float]]:
    """For each premise and claim, in the order of an `Opinion`."""
    with _turn:
        return model().predict(pairs, batch_size=BATCH, show_progress_bar=False).tolist()


@cache
def model() -> Any:
    """Loaded once a process."""
    paths = [NLI.file(name) for name in FILES]
    from sentence_transformers import CrossEncoder
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    return CrossEncoder(str(Path(paths[0]).parent), local_files_only=True, model_kwargs={"dtype": "float32"})


def _is_obvious(finding: Observation) -> bool:
    """A copy, or a line that only announces a list."""
    text = without_pointers(finding.claim.text).strip(" .").lower()
    copied = finding.nearest is not None and text in finding.nearest.text.lower()
    return (copied or text.endswith(":")) and not finding.conflict
