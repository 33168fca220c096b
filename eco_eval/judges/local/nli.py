"""The `local-nli` judge's second opinion: does the evidence entail the claim?"""

import threading
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from eco_eval.errors import CannotMeasure
from eco_eval.judges.local.alignment import Conflict
from eco_eval.judges.local.evidence import NEAREST, ContextIndex
from eco_eval.judges.local.findings import Observation
from eco_eval.judges.local.identity import NLI
from eco_eval.judges.reading.statement import Statement, without_pointers

FILES = ("model.safetensors", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "config.json")
BATCH = 8
PREMISE_CHARACTERS = 550
CONTRADICTED = 0.1
"""The chance of no contradiction below which a lone claim is rejected. Among several, one is often misread."""
_turn = threading.Lock()


def require_extra() -> None:
    """Raise `CannotMeasure` if the `nli` extra is not installed."""
    if find_spec("sentence_transformers") is None:
        raise CannotMeasure("The judge local-nli needs the nli extra: pip install sentence-transformers. Or use local.")


def second_opinions(findings: Sequence[Observation], evidence: ContextIndex) -> list[float]:
    """Each claim's chance of not being entailed. A claim that is clearly contradicted gets that as its conflict."""
    asked = {index: finding for index, finding in enumerate(findings) if not _is_obvious(finding)}
    pairs = [(_premise(each.claim, evidence), without_pointers(each.claim.text)) for each in asked.values()]
    doubts = [0.0] * len(findings)
    for (index, finding), (entailed, _, contradicted) in zip(asked.items(), chances(pairs), strict=True):
        doubts[index] = 1 - entailed
        if 1 - contradicted < CONTRADICTED / len(findings) ** 2:
            finding.conflict = finding.conflict or Conflict("the contexts contradict it", finding.nearest)
    return doubts


def chances(pairs: list[tuple[str, str]]) -> list[list[float]]:
    """For each premise and claim, the chances of entailment, of neither and of contradiction."""
    if not pairs:
        return []
    with _turn:
        return model().predict(pairs, batch_size=BATCH, apply_softmax=True, show_progress_bar=False).tolist()


@cache
def model() -> Any:
    """The entailment model, which is loaded once in each process."""
    paths = [NLI.file(name) for name in FILES]
    from sentence_transformers import CrossEncoder
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    return CrossEncoder(str(Path(paths[0]).parent), local_files_only=True, model_kwargs={"dtype": "float32"})


def _premise(claim: Statement, evidence: ContextIndex) -> str:
    """The sentences that together cover most of the claim, in the order of the contexts."""
    chosen: list[Statement] = []
    wanted = dict.fromkeys(claim.places, 1.0)
    left = evidence.nearest(claim, 3 * NEAREST) or evidence.sentences[:NEAREST]
    while left and sum(len(sentence.text) for sentence in chosen) < PREMISE_CHARACTERS:
        if len(chosen) > 1 and max(wanted.values()) < 1:
            break
        best = max(left, key=lambda sentence: sum(wanted.get(key, 0) for key in sentence.places))
        chosen.append(best)
        left = [sentence for sentence in left if sentence.text != best.text]
        wanted = {key: want * (0.3 if key in best.places else 1) for key, want in wanted.items()}
    return " ".join(sentence.text for sentence in sorted(chosen, key=evidence.sentences.index))


def _is_obvious(finding: Observation) -> bool:
    """A copy, or a line that only announces a list."""
    text = without_pointers(finding.claim.text).strip(" .").lower()
    copied = finding.nearest is not None and text in finding.nearest.text.lower()
    return (copied or text.endswith(":")) and not finding.conflict
