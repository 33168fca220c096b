"""Where results are kept: a local folder or an S3 prefix."""

from pathlib import Path

from eco_eval.store.base import Store
from eco_eval.store.local import LocalStore

__all__ = ["Store", "open_store"]


def open_store(url: str) -> Store:
    """The store at a path or `s3://` URL."""
    if url.startswith("s3://"):
        from eco_eval.store.s3 import S3Store

        return S3Store(url)
    return LocalStore(Path(url).expanduser().absolute())
