"""A confusion matrix as a picture: SVG text that loads nothing."""

import re
from collections.abc import Mapping
from html import escape

from eco_eval.wording import shortened

CELL, LETTER, GAP, LONGEST_NAME = 52, 7.5, 10, 24
RIGHT, WRONG = "#1a7f4b", "#c2410c"
NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


def confusion_svg(confusion: Mapping[str, Mapping[str, float]]) -> str:
    """Expected lanes down the side, chosen ones along the top. A cell is shaded by its share of its row."""
    columns = list(next(iter(confusion.values())))
    names = min(max(map(len, [*confusion, *columns])), LONGEST_NAME) * LETTER
    left, top = round(names) + 4 * GAP, round(names * 0.71) + 4 * GAP
    right, bottom = left + CELL * len(columns), top + CELL * len(confusion)
    width, height = right + max(round(names * 0.71) - CELL // 2, GAP), bottom + GAP
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'role="img" aria-label="Confusion matrix" font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text("routed to", (left + right) // 2, 16, "middle"),
        _text("expected", 12, (top + bottom) // 2, "middle", turn=-90),
    ]
    for column, chosen in enumerate(columns):
        parts.append(_text(chosen, left + column * CELL + CELL // 2, top - GAP, "start", turn=-45))
    for row, (expected, counts) in enumerate(confusion.items()):
        y, total = top + row * CELL, sum(counts.values())
        parts.append(_text(expected, left - GAP, y + CELL // 2, "end"))
        for column, (chosen, count) in enumerate(counts.items()):
            x, colour = left + column * CELL, RIGHT if chosen == expected else WRONG
            shade = 0.1 + 0.55 * count / total if count else 0
            parts.append(
                f'<rect x="{x}" y="{y}" width="{CELL}" height="{CELL}" fill="{colour}" fill-opacity="{shade:.2f}" '
                'stroke="#d0d7de"/>'
            )
            parts.append(_text(f"{round(count, 1):g}" if count else "", x + CELL // 2, y + CELL // 2, "middle"))
    return "".join([*parts, "</svg>"])


def _text(text: str, x: int, y: int, anchor: str, turn: int = 0) -> str:
    short = shortened(text, LONGEST_NAME)
    place = f'transform="translate({x} {y}) rotate({turn})" text-anchor="{anchor}" dominant-baseline="middle"'
    return f"<text {place}>{escape(NOT_IN_XML.sub(' ', short))}</text>"
