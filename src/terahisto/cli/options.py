"""Options that several commands share."""

import json
from contextlib import suppress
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


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """`--set level=7 --set wavelet=db4` as keyword arguments."""
    options: dict[str, Any] = {}
    for setting in settings or ():
        name, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting} has no value. Write it as --set OPTION=VALUE.")
        value: Any = text
        with suppress(ValueError):
            value = json.loads(text.lower())
        options[name.strip().replace("-", "_")] = value
    return options
