"""Reads a user's text file, with a size limit and clear errors."""

from pathlib import Path
from typing import BinaryIO

from eco_eval.errors import BadInput, too_large


def open_file(path: Path, limit: int) -> BinaryIO:
    """The file as a stream, refused unread when it is over `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise too_large(str(path), limit)
        return path.open("rb")
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the path.") from error


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content, refused unread when it is over `limit` bytes."""
    with open_file(path, limit) as file:
        return file.read()


def decode(content: bytes, name: str) -> str:
    """UTF-8, with or without a byte-order mark."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}:{line}: not UTF-8 text. Save the file as UTF-8.") from error


def read_text(path: Path, limit: int) -> str:
    """The file's text, the same whichever line ends it was saved with."""
    return decode(read_bytes(path, limit), str(path)).replace("\r\n", "\n")
