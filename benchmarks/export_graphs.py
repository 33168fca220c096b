"""Exports the local models' graphs without their weights, and records what transformers itself gives for some pairs.

    uv run --with torch --with transformers --with onnx benchmarks/export_graphs.py

Run it only to add a model. Nothing else in the project needs PyTorch.
"""

import gzip
import io
import json
from pathlib import Path

import onnx
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from eco_eval.providers import entailment, local_embedder

ROOT = Path(__file__).parents[1]
PAIRS = [
    ("The shop opens at 9 and closes at 5.", "The shop opens in the morning."),
    ("Die Lieferung dauert zwei Tage. 配送需要两天。", "Die Lieferung dauert fünf Tage."),
    # Distances of over 128 tokens are read in buckets.
    (" ".join(f"Parcel {number} weighs {number + 7} grams." for number in range(30)), "Parcel 2 is blue."),
]


class FromWords(torch.nn.Module):
    """Takes the words' vectors in place of their ids, so that the graph serves any vocabulary."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, words, mask):
        return self.model(inputs_embeds=words, attention_mask=mask)[0]


def export(model, name, varying):
    example = torch.rand(1, 9, model.config.hidden_size), torch.ones(1, 9, dtype=torch.long)
    axes = dict.fromkeys(("words", "mask"), varying)
    options = {"input_names": list(axes), "dynamic_axes": axes, "do_constant_folding": False, "opset_version": 17}
    torch.onnx.export(FromWords(model).eval(), example, whole := io.BytesIO(), dynamo=False, **options)
    graph = onnx.load_from_string(whole.getvalue())
    for weight in graph.graph.initializer:
        weight.name = weight.name.removeprefix("model.")
        onnx.external_data_helper.set_external_data(weight, "model.safetensors")
        weight.ClearField("raw_data")
    for node in graph.graph.node:
        node.ClearField("name")
        node.input[:] = [each.removeprefix("model.") for each in node.input]
    path = ROOT / "eco_eval" / "providers" / "graphs" / f"{name}.onnx.gz"
    path.write_bytes(gzip.compress(graph.SerializeToString(), mtime=0))


def load(kind, model, **options):
    return kind.from_pretrained(model.repository, revision=model.revision, **options)


if __name__ == "__main__":
    embedder = load(AutoModel, local_embedder.MULTILINGUAL, attn_implementation="eager")
    export(embedder, "minilm-l12", {0: "batch", 1: "tokens"})
    chances = {}
    for each in entailment.MODELS:
        model, tokenizer = load(AutoModelForSequenceClassification, each.hub).float(), load(AutoTokenizer, each.hub)
        export(model, each.graph, {1: "tokens"})
        order = [model.config.label2id[label] for label in ("entailment", "contradiction")]
        found = (model(**tokenizer(*pair, return_tensors="pt")).logits.softmax(-1)[0, order] for pair in PAIRS)
        chances[each.hub.repository] = [[round(chance, 5) for chance in row.tolist()] for row in found]
    reference = ROOT / "eco_eval_tests" / "providers" / "reference_entailment.json"
    reference.write_text(json.dumps({"pairs": PAIRS, "chances": chances}) + "\n")
