"""Runs transformer encoders on ONNX Runtime, without PyTorch."""

import gzip
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eco_eval.providers.hub import HubModel

Floats = NDArray[np.float32]
Tokens = NDArray[np.int64]


class PublishedEncoder:
    """A model that is published as ONNX. The quantized file is avoided: its vectors depend on the batch."""

    def __init__(self, model: HubModel) -> None:
        self._session = _session(model.file("onnx/model.onnx"), {}, threads=0)

    def __call__(self, ids: Tokens, mask: Tokens) -> Floats:
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        return self._session.run(["last_hidden_state"], feed)[0]


class ExportedEncoder:
    """A model published as safetensors, whose weights are bound to a graph that benchmarks/export_graphs.py wrote."""

    def __init__(self, model: HubModel, graph: str, threads: int = 0) -> None:
        from safetensors import safe_open

        self._open = partial(safe_open, model.file("model.safetensors"), framework="np")
        structure = gzip.decompress((files(__package__) / "graphs" / f"{graph}.onnx.gz").read_bytes())
        with self._open() as file:
            names = file.keys()
            # The table of words is most of the file, so it stays on disk, and its rows are read as they are needed.
            self._words = next(name for name in names if name.endswith("word_embeddings.weight"))
            used = (name for name in names if name.encode() in structure)
            weights = {name: file.get_tensor(name).astype(np.float32, copy=False) for name in used}
        self._session = _session(structure, weights, threads)

    def __call__(self, ids: Tokens, mask: Tokens) -> Floats:
        with self._open() as file:  # kept open, every page that was ever read would count as this process's memory
            table = file.get_slice(self._words)
            words = np.concatenate([table[token : token + 1] for token in ids.ravel().tolist()], dtype=np.float32)
        return self._session.run(None, {"words": words.reshape(*ids.shape, -1), "mask": mask})[0]


def _session(graph: str | bytes, weights: dict[str, Floats], threads: int) -> Any:
    """With 0 threads, one call uses every core."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(weight) for weight in weights.values()]
    options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
