"""Options that several commands share."""

import json
from collections.abc import Callable
from contextlib import suppress
from inspect import signature
from typing import Annotated, Any

import typer

from ..core import InputError

Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed repeats a run.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="OPTION=VALUE", help="A model option; see `terahisto models NAME`."
    ),
]


def parse_settings(
    settings: list[str] | None, receiver: Callable[..., object] | None = None
) -> dict[str, Any]:
    """`--set level=7 --set wavelet=db4` as keywords that `receiver` only passes on."""
    options: dict[str, Any] = {}
    for setting in settings or ():
        name, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting} has no value. Write it as --set OPTION=VALUE.")
        value: Any = text
        with suppress(ValueError):
            value = json.loads(text.lower())
        options[name.strip().replace("-", "_")] = value
    if receiver and (taken := sorted(options.keys() & signature(receiver).parameters)):
        raise InputError(f"{taken[0]} cannot be given with --set. See this command's --help.")
    return options
