"""Fetches transformer encoders from the Hugging Face hub, and runs them on ONNX Runtime, without PyTorch."""

import gzip
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

from eco_eval.errors import CannotMeasure
from eco_eval.progress import Task, track

if TYPE_CHECKING:
    from numpy import ndarray

MEGABYTE = 10**6


class HubModel(NamedTuple):
    """A model on the hub. It is pinned to a commit, so that an update to it cannot change a score."""

    repository: str
    revision: str

    def file(self, name: str) -> str:
        """Its path on disk. Makes no network call once the file is there."""
        from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
        from huggingface_hub.utils import logging

        if isinstance(path := try_to_load_from_cache(self.repository, name, revision=self.revision), str):
            return path
        constants.HF_HUB_DISABLE_TELEMETRY = True
        logging.set_verbosity_error()
        try:
            size = hf_hub_download(self.repository, name, revision=self.revision, dry_run=True).file_size or 0
            with track(f"Downloading {self.repository} once, in MB", size // MEGABYTE) as task:
                return hf_hub_download(self.repository, name, revision=self.revision, tqdm_class=_reporting_to(task))
        except Exception as error:
            raise CannotMeasure(
                f"The model {self.repository} is not on this machine and could not be downloaded "
                f"({type(error).__name__}: {str(error).partition(chr(10))[0]}). Run once with access to "
                f"huggingface.co, or copy a filled cache to {constants.HF_HUB_CACHE}."
            ) from error


def _reporting_to(task: Task) -> Any:
    """The hub's client reports to a progress bar. This one draws nothing, and tells the task."""
    from huggingface_hub.utils.tqdm import tqdm

    class Silent(tqdm):
        def __init__(self, initial: int = 0, **_: object) -> None:
            super().__init__(initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            task.done = max(task.done, int(self.n // MEGABYTE))  # one download may have two bars

    return Silent


class PublishedEncoder:
    """A model that is published as ONNX. The quantized file is avoided: its vectors depend on the batch."""

    def __init__(self, model: HubModel) -> None:
        self._session = _session(model.file("onnx/model.onnx"), {}, threads=0)

    def __call__(self, ids: "ndarray", mask: "ndarray") -> "ndarray":
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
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
            weights = {name: file.get_tensor(name).astype("float32", copy=False) for name in used}
        self._session = _session(structure, weights, threads)

    def __call__(self, ids: "ndarray", mask: "ndarray") -> "ndarray":
        import numpy as np

        with self._open() as file:  # kept open, every page that was ever read would count as this process's memory
            table = file.get_slice(self._words)
            words = np.concatenate([table[token : token + 1] for token in ids.ravel().tolist()], dtype=np.float32)
        return self._session.run(None, {"words": words.reshape(*ids.shape, -1), "mask": mask})[0]


def _session(graph: str | bytes, weights: dict[str, "ndarray"], threads: int) -> Any:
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
