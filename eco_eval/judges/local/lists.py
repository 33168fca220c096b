"""Reads lists. An answer that lists many guesses entails each of them, so no entailment model objects to it."""

import re

from eco_eval.judges.local.words import Sentence, read

LONGEST_LIST = 2000
BESIDE_ITEM, LEAD_IN, TABLE_CELL = 2, 4, 8
"""How many more words than the reference an item may have: in a list, at its start, and in a table."""
_MARKS = r"(?<!\d),|,(?!\d)|[;|\n，、；]| / |(?<=\d) (?=\d{4}\b)"
_JOINTS = re.compile(rf"({_MARKS}| (?:and|or|&) )")
# In other languages, any short word between two names or figures may be an "and" or an "or".
_FOREIGN_JOINTS = re.compile(rf"({_MARKS}| [a-z]{{1,4}} (?=[A-Z\d]\w*\W*$)|或者?)")


def lists_guesses(answer: str, question: Sentence, reference: Sentence, acceptable: Sentence, language: str) -> bool:
    """Whether the answer is little but a list, with several items of the reference's kind that no reference has."""
    pieces = (_JOINTS if language == "en" else _FOREIGN_JOINTS).split(answer[:LONGEST_LIST])
    joints = [joint.strip() for joint in pieces[1::2]]
    cells = [cell for piece in pieces[::2] if (cell := read(piece, language)).words]
    wanted = [
        word for word in reference.beyond(question) if word.weight > 0.1 or word.text.isupper()
    ] or reference.words
    has_figure, is_name = any(word.is_figure for word in wanted), all(word.text[0].isupper() for word in wanted)
    is_table = joints.count("|") + joints.count(";") >= 3

    def is_item(cell: Sentence) -> bool:
        room = TABLE_CELL if is_table else LEAD_IN if cell is cells[0] else BESIDE_ITEM
        return len(cell.beyond(question)) <= min(len(wanted), LEAD_IN) + room

    def is_rival(cell: Sentence) -> bool:
        new = [word for word in cell.beyond(question, acceptable) if word.weight > 0.1]
        if is_table or (has_figure and new):
            return any(is_table or word.is_figure for word in new)
        return cell.keys.isdisjoint(word.key for word in reference.telling) and any(
            word.text[0].isupper() or not is_name for word in new
        )

    sought = {word.key for word in wanted if word.is_figure or not has_figure}
    others = [cell for cell in cells if not sought <= cell.keys]
    if len(others) == len(cells) or not all(map(is_item, cells)):
        return False
    # With commas alone, three names may be one address, such as "Lowville, New York, USA".
    enough = (
        1 if "or" in joints and (has_figure or is_name) else 2 if has_figure or any(map(str.isalpha, joints)) else 3
    )
    return sum(map(is_rival, others)) >= enough


def listed_items(reference: Sentence, language: str) -> list[Sentence]:
    """The items of a reference such as "Visa, Mastercard and PayPal". Nothing, if it is no such list."""
    pieces = _JOINTS.split(reference.text)
    items = [item for piece in pieces[::2] if (item := read(piece.strip(), language)).telling]
    return items if " and " in pieces[-2:] and all(len(item.words) <= LEAD_IN for item in items) else []
