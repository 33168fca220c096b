"""Content hashes."""

import hashlib

import msgspec


def digest(value: object) -> str:
    """16 hex digits that depend on the content alone, not on the order of its keys."""
    content = value if isinstance(value, bytes) else msgspec.json.encode(value, order="sorted")
    return hashlib.sha256(content).hexdigest()[:16]
