"""Model files, from the Hugging Face cache or else from the hub."""

from typing import Any, NamedTuple

from eco_eval.errors import CannotMeasure
from eco_eval.progress import Task, track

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
