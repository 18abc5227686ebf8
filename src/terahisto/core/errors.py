"""The one error that bad input raises."""

from collections.abc import Collection
from importlib.util import find_spec


class InputError(ValueError):
    """Bad input. The message names the file, the cause and the fix."""


def check_option(name: str, value: object, allowed: Collection[object]) -> None:
    """Refuse a setting that is not one of `allowed`."""
    if value not in list(allowed):
        choices = ", ".join(map(str, allowed))
        raise InputError(f"{name} cannot be {value!r}. Use one of: {choices}.")


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse `purpose` with the line that installs `extra`, unless all `modules` are there."""
    if not all(find_spec(module) for module in modules):
        raise InputError(
            f"{purpose} needs the {extra} extra. "
            f'In the terahisto folder, run: pip install ".[{extra}]"'
        )
