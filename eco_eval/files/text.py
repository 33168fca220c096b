"""A user's text file."""

from pathlib import Path

from eco_eval.errors import BadInput


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content, refused unread when it is over `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise BadInput(f"{path}: larger than the limit of {limit / 2**20:g} MiB. Split it.")
        return path.read_bytes()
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
    return decode(read_bytes(path, limit), str(path)).replace("\r\n", "\n")
