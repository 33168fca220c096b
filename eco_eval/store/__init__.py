"""Where results are kept: a local folder or an S3 prefix."""

import os
from pathlib import Path

from eco_eval.store.base import Store
from eco_eval.store.homes import home
from eco_eval.store.local import LocalStore

__all__ = ["Store", "home", "open_store", "store_url"]


def store_url() -> str:
    """Where this environment keeps results."""
    return os.environ.get("ECO_EVAL_STORE") or str(home() / "store")


def open_store(url: str | None = None) -> Store:
    """The store at a path or `s3://` URL; by default, this environment's."""
    url = url or store_url()
    if url.startswith("s3://"):
        from eco_eval.store.s3 import S3Store

        return S3Store(url)
    return LocalStore(Path(url).expanduser().absolute())
