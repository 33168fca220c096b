"""Tables in the store, as Parquet with the format version."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from eco_eval.errors import StoreError
from eco_eval.store.base import FORMAT, Store

_VERSION = b"eco_eval.format"


def save_frame(store: Store, key: str, frame: pd.DataFrame) -> None:
    table, content = pa.Table.from_pandas(frame, preserve_index=False), pa.BufferOutputStream()
    texts = [field.name for field in table.schema if pa.types.is_string(field.type)]
    pq.write_table(table.replace_schema_metadata({_VERSION: str(FORMAT)}), content, use_dictionary=texts)
    store.write(key, content.getvalue().to_pybytes())


def load_frame(store: Store, key: str) -> pd.DataFrame:
    content = store.read(key)
    try:
        table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        version = int(table.schema.metadata[_VERSION])
    except (pa.ArrowException, OSError, KeyError, TypeError) as error:
        raise StoreError(f"{store.url}/{key} is corrupt ({error}). Restore it from a backup.") from error
    if version > FORMAT:
        raise StoreError(f"{store.url}/{key} was written by a newer eco_eval (format {version}). Upgrade eco_eval.")
    frame = table.to_pandas(use_threads=False).copy()
    # Arrow would hold on to several times the frame's size, just when a model is about to be loaded.
    del table
    pa.default_memory_pool().release_unused()
    return frame
