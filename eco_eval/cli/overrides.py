"""Gives commands the option `--set KEY=VALUE`."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from eco_eval import api
from eco_eval.cli.output import pairs

Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of `serving`, for this command only."),
]


def with_set_option(command: Callable[..., None]) -> Callable[..., None]:
    """The command, whose `folder` is the overridden ecosystem when the option is given."""

    @wraps(command)
    def with_overrides(folder: Any, overrides: list[str] | None, **options: Any) -> None:
        if overrides:
            from eco_eval.spec.ecosystem import load_ecosystem, read_setting

            ecosystem = load_ecosystem(folder)
            values = {key: read_setting(ecosystem, key, text) for key, text in pairs(overrides).items()}
            folder = api.with_serving(ecosystem, values)
        command(folder=folder, **options)

    signature = inspect.signature(command)
    option = inspect.Parameter("overrides", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Set)
    with_overrides.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    with_overrides.__annotations__ = command.__annotations__ | {"overrides": Set}
    return with_overrides
