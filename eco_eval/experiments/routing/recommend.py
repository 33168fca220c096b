"""Pairs the modes, and picks the cheapest that no other beats."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from eco_eval.experiments.routing.records import Mode, Pair
from eco_eval.stats.better import is_really_ahead
from eco_eval.stats.intervals import Clusters
from eco_eval.stats.multiple import holm
from eco_eval.stats.noise import Array
from eco_eval.stats.paired import paired_test


def compare_modes(scores: Mapping[str, Array], clusters: Clusters | None = None) -> list[Pair]:
    """`scores` holds each mode's turns × replicates, cheapest mode first."""
    tests = {
        (cheaper, dearer): test
        for cheaper, dearer in combinations(scores, 2)
        if (test := paired_test(scores[cheaper], scores[dearer], clusters=clusters))
    }
    p_values = holm({names: test.p_higher if test.difference > 0 else test.p_lower for names, test in tests.items()})
    pairs = []
    for (cheaper, dearer), test in tests.items():
        p_value, ahead = p_values[cheaper, dearer], dearer if test.difference > 0 else cheaper
        winner = ahead if is_really_ahead(abs(test.difference), test.band, p_value) else None
        pairs.append(Pair(cheaper, dearer, test.difference, test.interval, p_value, test.detectable, winner))
    return pairs


def recommend(cheapest_first: Sequence[str], pairs: Sequence[Pair]) -> str:
    """The cheapest mode that no other beats. There always is one, since nothing beats the most accurate."""
    beaten = {pair.cheaper if pair.winner == pair.dearer else pair.dearer for pair in pairs if pair.winner}
    return next(name for name in cheapest_first if name not in beaten)


def explain(recommended: str, modes: Mapping[str, Mode], pairs: Sequence[Pair]) -> str:
    """The recommendation and its reason, in one sentence."""
    named = {name: f"{name} ({mode.accuracy:.1%})" for name, mode in modes.items()}
    best = max(modes, key=lambda name: modes[name].accuracy)
    if modes[best].accuracy > modes[recommended].accuracy:
        reason = f"{named[best]} is not ahead beyond noise, and is no cheaper"
    elif beaten := [pair.cheaper for pair in pairs if pair.winner == pair.dearer == recommended]:
        reason = f"it beats {', '.join(named[name] for name in beaten)} beyond noise"
    else:
        reason = "it is the cheapest mode that no other beats" if pairs else "it is the only mode"
    return f"Use {named[recommended]}: {reason}."
