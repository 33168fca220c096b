"""The refusal of a file that is over a size limit, wherever it is kept."""

from eco_eval.errors import BadInput


def too_large(name: str, limit: int) -> BadInput:
    return BadInput(f"{name}: larger than the limit of {limit / 2**20:g} MiB. Split it.")
