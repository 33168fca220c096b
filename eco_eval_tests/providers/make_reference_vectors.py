"""Writes reference_vectors.json with sentence-transformers, the models' own library. Install that apart."""

import json
from pathlib import Path

from sentence_transformers import SentenceTransformer

MODELS = {
    "english": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
TEXTS = ["", "How do I ask for a refund?", "¿Cómo pido un reembolso?", "退货政策是什么？", "Größe 42 fehlt. " * 15]
STEP = 16
"""Every dimension depends on every layer, so a few of them are enough."""

vectors = {
    name: SentenceTransformer(model).encode(TEXTS, normalize_embeddings=True)[:, ::STEP].astype(float).round(6).tolist()
    for name, model in MODELS.items()
}
document = json.dumps({"texts": TEXTS, "step": STEP, **vectors})
Path(__file__).with_name("reference_vectors.json").write_text(document + "\n")
