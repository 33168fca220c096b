"""Two ways to run a BERT encoder without PyTorch. Each turns padded token ids into one vector a token."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from eco_eval.providers.hub import HubModel

Floats = NDArray[np.float32]
Tokens = NDArray[np.int64]


class OnnxEncoder:
    """Runs a model that is published as ONNX. The quantized file is avoided: its vectors depend on the batch."""

    def __init__(self, model: HubModel) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        path = model.file("onnx/model.onnx")
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def __call__(self, ids: Tokens, mask: Tokens) -> Floats:
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        return self._session.run(["last_hidden_state"], feed)[0]


class NumpyEncoder:
    """For a 12-layer MiniLM in safetensors. A test compares its vectors with those of sentence-transformers."""

    LAYERS = HEADS = 12
    WORDS = "embeddings.word_embeddings.weight"
    """Four fifths of the file: its rows are read as they are needed."""

    def __init__(self, model: HubModel) -> None:
        from safetensors import safe_open
        from threadpoolctl import ThreadpoolController

        self._open = partial(safe_open, model.file("model.safetensors"), framework="np")
        with self._open() as file:
            self._weights = {name: file.get_tensor(name) for name in set(file.keys()) - {self.WORDS}}
        self._blas = ThreadpoolController()

    def __call__(self, ids: Tokens, mask: Tokens) -> Floats:
        with self._open() as file:  # kept open, every page that was ever read would count as this process's memory
            table = file.get_slice(self.WORDS)
            words = np.concatenate([table[token : token + 1] for token in ids.ravel().tolist()])
        state = words.reshape(*ids.shape, -1) + self._weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
        state = self._norm(state + self._weights["embeddings.token_type_embeddings.weight"][0], "embeddings")
        padding = np.where(mask, 0, -1e9).astype(np.float32)[:, None, None, :]
        # BLAS threads spin while they wait, which on a busy machine costs far more than they gain.
        with self._blas.limit(limits=1, user_api="blas"):
            for layer in range(self.LAYERS):
                state = self._layer(state, padding, f"encoder.layer.{layer}")
        return state

    def _layer(self, state: Floats, padding: Floats, name: str) -> Floats:
        attended = self._dense(self._attend(state, padding, f"{name}.attention.self"), f"{name}.attention.output.dense")
        state = self._norm(state + attended, f"{name}.attention.output")
        wide = self._dense(state, f"{name}.intermediate.dense")
        gelu = 0.5 * wide * (1 + np.tanh(wide * (0.7978846 + 0.0356774 * wide * wide)))
        return self._norm(state + self._dense(gelu, f"{name}.output.dense"), f"{name}.output")

    def _attend(self, state: Floats, padding: Floats, name: str) -> Floats:
        query, key, value = (
            self._dense(state, f"{name}.{part}").reshape(*state.shape[:2], self.HEADS, -1).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5 + padding
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        return (shares @ value / shares.sum(-1, keepdims=True)).swapaxes(1, 2).reshape(state.shape)

    def _dense(self, state: Floats, name: str) -> Floats:
        rows = state.reshape(-1, state.shape[-1]) @ self._weights[f"{name}.weight"].T
        return (rows + self._weights[f"{name}.bias"]).reshape(*state.shape[:2], -1)

    def _norm(self, state: Floats, name: str) -> Floats:
        centred = state - state.mean(-1, keepdims=True)
        scaled = centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-12)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
