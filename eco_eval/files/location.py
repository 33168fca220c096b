"""Reads and writes a user's file, named by a local path or an s3:// URL, with a size limit and clear errors."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from eco_eval.errors import BadInput, NotStored, too_large
from eco_eval.store import open_store
from eco_eval.store.local import write_atomically
from eco_eval.store.s3_bucket import Bucket, Object, split_url


def is_s3(location: str) -> bool:
    return location.startswith("s3://")


def open_location(location: str, limit: int) -> BinaryIO:
    """The content as a stream. A file that is missing, or over `limit` bytes, is `BadInput`."""
    if not is_s3(location):
        return open_file(Path(location), limit)
    return io.BytesIO(_download(location, limit).content)


def read_location(location: str, limit: int) -> bytes:
    """The whole content; see `open_location`."""
    with open_location(location, limit) as stream:
        return stream.read()


def location_exists(location: str) -> bool:
    """Whether a file is there."""
    if not is_s3(location):
        return Path(location).is_file()
    bucket, key = _object_at(location)
    return bucket.exists(key)


def list_location(location: str) -> dict[str, str]:
    """The file, or every file below the folder, sorted, each with a tag that changes when its content does.

    Nothing there gives an empty dict. Names that start with a dot are left out.
    """
    if is_s3(location):
        name, key = split_url(location)
        if key and not key.endswith("/") and (etag := Bucket(name).etags(key).get(key)):
            return {location: etag}
    elif Path(location).is_file():
        status = Path(location).stat()
        return {location: f"{status.st_mtime_ns}-{status.st_size}"}
    return {f"{location.rstrip('/')}/{key}": tag for key, tag in open_store(location).versions("").items()}


def write_location(location: str, content: bytes) -> None:
    """Replace the file atomically. A local one keeps its permissions, and a link to it stays a link."""
    if is_s3(location):
        bucket, key = _object_at(location)
        return bucket.put(key, content)
    try:
        write_atomically(Path(location).resolve(), content)
    except OSError as error:
        raise _unwritable(location, error) from error


def update_location(location: str, limit: int, change: Callable[[bytes], bytes]) -> None:
    """Replace the content by `change(content)`. No update at the same time is lost: `change` may be called again."""
    if is_s3(location):
        bucket, key = _object_at(location)
        while True:
            content, etag = _download(location, limit)
            if (changed := change(content)) == content or bucket.swap(key, changed, etag):
                return
    from filelock import FileLock

    path = Path(location).resolve()
    open_file(path, limit).close()
    try:
        with FileLock(path.with_name(f".{path.name}.lock")):
            if (changed := change(content := read_location(location, limit))) != content:
                write_location(location, changed)
    except OSError as error:
        raise _unwritable(location, error) from error


def _download(location: str, limit: int) -> Object:
    bucket, key = _object_at(location)
    try:
        return bucket.get(key, limit)
    except NotStored as error:
        raise BadInput(f"{location}: no such object. Upload it, or check the URL.") from error


def _unwritable(location: str, error: OSError) -> BadInput:
    return BadInput(f"Cannot write {location}: {error.strerror}.")


def _object_at(location: str) -> tuple[Bucket, str]:
    name, key = split_url(location)
    if not key or key.endswith("/"):
        raise BadInput(f"{location} is a folder. Name a file in it.")
    return Bucket(name), key


def open_file(path: Path, limit: int) -> BinaryIO:
    """The file as a stream, refused unread when it is over `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise too_large(str(path), limit)
        return path.open("rb")
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the path.") from error


def decode(content: bytes, name: str) -> str:
    """UTF-8, with or without a byte-order mark."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}:{line}: not UTF-8 text. Save the file as UTF-8.") from error


def read_text(path: Path, limit: int) -> str:
    """The file's text, the same whichever line ends it was saved with."""
    with open_file(path, limit) as file:
        return decode(file.read(), str(path)).replace("\r\n", "\n")
