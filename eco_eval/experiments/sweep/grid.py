"""From the `variants` block to the serving config of each variant."""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.files.lookup import as_text
from eco_eval.messages import Message
from eco_eval.plan.case_faults import golden_faults
from eco_eval.plan.plan import Plan
from eco_eval.spec.overrides import overridden
from eco_eval.store.digest import digest

MOST_VARIANTS = 64
LONGEST_VALUE = 30


@dataclass(frozen=True)
class Variant:
    """The system with some keys of `serving` changed."""

    overrides: dict[str, Any]
    """As they are written in the config."""
    serving: dict[str, Any]

    @property
    def name(self) -> str:
        return ", ".join(f"{key}={_short(value)}" for key, value in self.overrides.items()) or "as served"


def compile_variants(plan: Plan) -> list[Variant]:
    """Every variant once. All their faults are raised together, before any call."""
    ecosystem, written = plan.ecosystem, plan.ecosystem.config.variants
    if written is None:
        example = "Add one, such as `variants: {model: [small, large]}`, with keys of `serving`."
        raise BadInput(ecosystem.source.fault([], f"there is no `variants` block. {example}"))
    count = prod(map(len, written.values())) if isinstance(written, dict) else len(written)
    if count > MOST_VARIANTS:
        calls = count * len(plan.golden.cases) * plan.settings.most_replicates
        problem = f"these are {count:,} variants, which may take {calls:,} calls. A sweep takes up to {MOST_VARIANTS}."
        raise BadInput(ecosystem.source.fault(["variants"], f"{problem} Sweep one or two keys at a time."))
    rows = (
        [dict(zip(written, row, strict=True)) for row in product(*written.values())]
        if isinstance(written, dict)
        else written
    )
    variants, faults = dict[str, Variant](), list[str | Message]()
    for index, overrides in enumerate(rows):
        try:
            changed = overridden(
                ecosystem, overrides, ["variants"] if isinstance(written, dict) else ["variants", index]
            )
            faults += golden_faults(changed, plan.golden, plan.target, ())
            variants.setdefault(digest(changed.serving), Variant(overrides, changed.serving))
        except BadInput as error:
            faults += error.messages
    if faults:
        raise BadInput(faults)
    return list(variants.values())


def _short(value: Any) -> str:
    text = " ".join(as_text(value["file"] if isinstance(value, dict) and [*value] == ["file"] else value).split())
    return text if len(text) <= LONGEST_VALUE else f"{text[: LONGEST_VALUE - 7]}… #{digest(text)[:4]}"
