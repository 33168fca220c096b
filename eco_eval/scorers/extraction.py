"""How much of the expected data was extracted, and how much of what was extracted is right?"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from eco_eval.errors import BadInput
from eco_eval.files.json_value import Mismatch
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case
from eco_eval.scorers.base import INVENTED, LONGEST_KEY, MISSED, RIGHT_VALUE, WRONG_VALUE, Sample, Score, with_cells
from eco_eval.scorers.field_scorer import lacking
from eco_eval.scorers.fields import as_label, as_list, same_value
from eco_eval.scorers.json_output import DIFFERENCES_SHOWN, decoded, difference_text, is_structure
from eco_eval.scorers.numeric_tolerance import NumericTolerance, is_close, quantity

MOST_PAIRED = 200
"""The most items of a list, on each side, that are tried against each other. Identical ones are not among them."""
_CODE = re.compile(r"\s*0\d")


class Leaf(NamedTuple):
    """One value that was expected, given or both. Its path has `[]` for a place in a list."""

    path: str
    outcome: str
    actual: Any
    wanted: Any


class Extraction(NumericTolerance):
    """F1 over the leaves of a JSON value. A missed value costs recall, an invented one precision, a wrong one both."""

    revision: ClassVar[int] = 1
    has_fields: ClassVar[bool] = True

    ignore: list[str] = []
    """Paths that do not count, such as `confidence` or `items[].note`."""

    @cached_property
    def _ignored(self) -> frozenset[str]:
        return frozenset(self.ignore)

    def score(self, sample: Sample) -> Score:
        if (actual := lookup(sample.output, self.output_path)) is MISSING:
            return self._nothing_found(sample.case, lacking(sample.output, self.output_path))
        return self.compare(actual, self.wanted(sample.case))

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        super().prepare(folder, cases)
        wanted = (_structure_in(self.wanted(case)) for case in cases if self.applies(case))
        if self.ignore and cases and not any(any(self._leaves(each, each, "")) for each in wanted):
            raise BadInput("ignore: leaves no expected value to compare, so everything would pass. Ignore less.")

    def miss(self, case: Case) -> Score:
        return self._nothing_found(case, super().miss(case))

    def compare(self, actual: Any, wanted: Any) -> Score:
        wanted = _structure_in(wanted)
        is_text = isinstance(wanted, str)
        leaves = list(self._leaves(actual if is_text else _structure_in(actual), wanted, ""))
        faults = [leaf for leaf in leaves if leaf.outcome != RIGHT_VALUE]
        right, wrong = len(leaves) - len(faults), sum(leaf.outcome == WRONG_VALUE for leaf in faults)
        told = [difference_text(Mismatch(each.path, each.actual, each.wanted)) for each in faults[:DIFFERENCES_SHOWN]]
        told += [f"and {len(faults) - len(told)} more"] if len(faults) > len(told) else []
        value = 2 * right / (2 * right + len(faults) + wrong) if leaves else 1.0
        counts: dict[tuple[str, str], int] = defaultdict(int)
        for leaf in leaves:
            counts[leaf.path[:LONGEST_KEY], leaf.outcome] += 1
        return with_cells(Score(value, reason="; ".join(told)), ([*cell, count] for cell, count in counts.items()))

    def unusable(self, wanted: Any) -> str | None:
        return None

    def _nothing_found(self, case: Case, why: Score) -> Score:
        return Score(0.0, reason=why.reason, details=self.compare(None, self.wanted(case)).details)

    def _leaves(self, actual: Any, wanted: Any, path: str) -> Iterator[Leaf]:
        if path in self._ignored:
            return
        if isinstance(actual, list) or isinstance(wanted, list):
            # One value is a list of one, and several guesses at one value keep that value's path.
            inner = path if not isinstance(wanted, list) and not _is_blank(wanted) else f"{path}[]"
            yield from self._paired(as_list(actual), as_list(wanted), inner)
        elif isinstance(actual, dict) or isinstance(wanted, dict):
            given, needed = (side if isinstance(side, dict) else {} for side in (actual, wanted))
            for key in needed | given:
                yield from self._leaves(given.get(key), needed.get(key), f"{path}.{key}" if path else key)
            yield from self._leaves(None if actual is given else actual, None if wanted is needed else wanted, path)
        elif _is_blank(wanted):
            if not _is_blank(actual):
                yield Leaf(path or self.output_path, INVENTED, actual, MISSING)
        elif _is_blank(actual):
            yield Leaf(path or self.output_path, MISSED, MISSING, wanted)
        else:
            yield Leaf(
                path or self.output_path, RIGHT_VALUE if self._same(actual, wanted) else WRONG_VALUE, actual, wanted
            )

    def _paired(self, given: list[Any], needed: list[Any], path: str) -> Iterator[Leaf]:
        """The leaves under the pairing of items that gets the most of them right."""
        waiting, unmatched = defaultdict(list), []
        for item in given:
            waiting[as_label(item)].append(item)
        for item in needed:
            if twins := waiting.get(as_label(item)):
                yield from self._leaves(twins.pop(), item, path)
            else:
                unmatched.append(item)
        spare = list(chain.from_iterable(waiting.values()))
        if spare and unmatched and len(spare) + len(unmatched) > 2:
            from scipy.optimize import linear_sum_assignment

            right = [
                [
                    sum(leaf.outcome == RIGHT_VALUE for leaf in self._leaves(one, other, path))
                    for other in unmatched[:MOST_PAIRED]
                ]
                for one in spare[:MOST_PAIRED]
            ]
            rows, columns = linear_sum_assignment(right, maximize=True)
            spare, unmatched = _moved_first(spare, rows.tolist()), _moved_first(unmatched, columns.tolist())
        for one, other in zip_longest(spare, unmatched):
            yield from self._leaves(one, other, path)

    def _same(self, actual: Any, wanted: Any) -> bool:
        """The tolerances are for expected numbers. A text of digits may be an id, and one like "007" is a code."""
        if same_value(actual, wanted):
            return True
        if any(isinstance(side, str) and _CODE.match(side) for side in (actual, wanted)):
            return False
        given, target = quantity(actual), quantity(wanted)
        return bool(
            given and target and is_close(given, target, 0 if isinstance(wanted, str) else self.allowed(target))
        )


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _structure_in(value: Any) -> Any:
    return found if is_structure(found := decoded(value)) or found is None else value


def _moved_first(items: list[Any], places: list[int]) -> list[Any]:
    moved = set(places)
    return [items[place] for place in places] + [item for place, item in enumerate(items) if place not in moved]
