import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from eco_eval.providers.entailment import MODELS

REFERENCE = json.loads(Path(__file__).with_name("reference_entailment.json").read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.hub.repository)
def test_chances_are_those_of_transformers_from_any_thread(model):
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda pair: model.read(*pair), REFERENCE["pairs"]))
    assert np.array(found) == pytest.approx(np.array(REFERENCE["chances"][model.hub.repository]), abs=2e-4)
