import json
from pathlib import Path

import numpy as np
import pytest

from eco_eval.errors import CallFailed
from eco_eval.providers.local_embedder import LocalEmbedder, embedder_for
from eco_eval_tests.fakes.server import Response, serve  # noqa: F401
from eco_eval_tests.toy import eco_eval

REFERENCE = json.loads(Path(__file__).with_name("reference_vectors.json").read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize("model", ["english", "multilingual"])
def test_vectors_are_those_of_sentence_transformers_in_any_batch(model):
    embedder, texts = LocalEmbedder(model == "multilingual"), REFERENCE["texts"]
    alone = embedder.embed(texts[1:2])
    together = embedder.embed(texts)
    assert together[:, :: REFERENCE["step"]] == pytest.approx(np.array(REFERENCE[model]), abs=2e-4)
    assert np.linalg.norm(together, axis=1) == pytest.approx(1, abs=1e-5)
    assert (together[1] == alone[0]).all()


def test_the_end_of_a_long_text_counts():
    start = "The weather was mild. " * 60
    volcano, refund, question = LocalEmbedder().embed(
        [start + "Lava flowed. " * 30, start + "Refunds. " * 30, "refund"]
    )
    assert refund @ question > volcano @ question + 0.01


def test_the_smallest_model_that_reads_the_text_is_chosen():
    assert embedder_for("Where is my parcel?").name == LocalEmbedder().name
    assert embedder_for("Wo ist mein Paket geblieben?").name == LocalEmbedder(multilingual=True).name
    with pytest.raises(CallFailed, match="Tamil"):
        embedder_for("என் பொதி எங்கே இருக்கிறது?")


@pytest.mark.slow
def test_a_model_that_cannot_be_downloaded_is_exit_3(serve, lay_out, tmp_path, monkeypatch):  # noqa: F811
    hub = serve(lambda request: Response(status=403))
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    evaluation = {"golden_set": "cases.jsonl", "metrics": [{"id": "ragas", "scorer": "ragas"}]}
    files = {
        "app.py": "def f(inputs):\n    return {'answer': 'It opens at nine.', 'contexts': ['It opens at nine.']}",
        "cases.jsonl": [{"name": "a", "inputs": {"question": "When does the shop open?"}}],
    }
    done = eco_eval(
        "run", lay_out({"name": "shop", "target": {"python": "app:f"}, "evaluation": evaluation}, files), "--json"
    )
    assert done.returncode == 3 and "Traceback" not in done.stderr
    assert "all-MiniLM-L6-v2 is not on this machine" in json.loads(done.stdout)["gate"]["reasons"][0]
