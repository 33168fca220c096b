"""Model files, from the Hugging Face cache or else from the hub."""

from typing import NamedTuple

from eco_eval.errors import CannotMeasure
from eco_eval.progress import track


class HubModel(NamedTuple):
    """A model on the hub. It is pinned to a commit, so that an update to it cannot change a score."""

    repository: str
    revision: str

    def file(self, name: str) -> str:
        """Its path on disk. Makes no network call once the file is there."""
        from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
        from huggingface_hub.utils import logging
        from huggingface_hub.utils.tqdm import disable_progress_bars

        if isinstance(path := try_to_load_from_cache(self.repository, name, revision=self.revision), str):
            return path
        constants.HF_HUB_DISABLE_TELEMETRY = True
        logging.set_verbosity_error()
        try:
            with track(f"Downloading {self.repository}, once"), disable_progress_bars():
                return hf_hub_download(self.repository, name, revision=self.revision)
        except Exception as error:
            raise CannotMeasure(
                f"The model {self.repository} is not on this machine and could not be downloaded "
                f"({type(error).__name__}: {str(error).partition(chr(10))[0]}). Run once with access to "
                f"huggingface.co, or copy a filled cache to {constants.HF_HUB_CACHE}."
            ) from error
