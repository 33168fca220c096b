"""The small fitted networks that turn a model's reading, and a few signs beside it, into a chance."""

import math
from importlib.resources import files

import msgspec


class Network(msgspec.Struct):
    """One hidden layer. Fitting fixes the direction of most signs, so that more evidence never lowers a chance."""

    weights: dict[str, list[float]]
    """Each sign's weight in each unit."""
    biases: list[float]
    outputs: list[float]
    intercept: float

    def chance(self, signs: dict[str, float]) -> float:
        units = (
            math.tanh(bias + sum(signs[name] * weights[unit] for name, weights in self.weights.items()))
            for unit, bias in enumerate(self.biases)
        )
        return 1 / (1 + math.exp(-self.intercept - sum(map(math.prod, zip(units, self.outputs, strict=True)))))


class Weights(msgspec.Struct):
    """All that is fitted. benchmarks/fit_judge.py writes it."""

    support: Network
    correctness: Network
    paraphrases: dict[str, int]
    """For an English stem, the number of sources whose faithful answers brought it in."""


WEIGHTS = msgspec.json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=Weights)


def log_odds(chance: float) -> float:
    return math.log((chance + 0.002) / (1.002 - chance))
