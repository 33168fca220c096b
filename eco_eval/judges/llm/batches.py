"""Spreads contexts over as many calls as they need. Nothing is cut off."""

from collections.abc import Iterator, Sequence

MOST_CONTEXTS = 40
OVERLAP = 300
"""Characters that neighbouring pieces share, so that a sentence on the border is whole in one of them."""


def batches(contexts: Sequence[str], room: int) -> list[list[tuple[int, str]]]:
    """Groups of at most `room` characters. Each piece comes with the index of its context; blank ones are left out."""
    groups: list[list[tuple[int, str]]] = []
    used = 0
    for index, context in enumerate(contexts):
        for piece in _pieces(context.strip(), room):
            if not groups or used + len(piece) > room or len(groups[-1]) == MOST_CONTEXTS:
                groups.append([])
                used = 0
            groups[-1].append((index, piece))
            used += len(piece)
    return groups


def _pieces(text: str, room: int) -> Iterator[str]:
    overlap = min(OVERLAP, room // 3)
    for start in range(0, max(len(text) - overlap, bool(text)), room - overlap):
        yield text[start : start + room]
