"""Checking the options that a user gives a plugin."""

from numbers import Integral, Real
from typing import Any

from modalfw import InputError, Setup


def positive_options(plugin: str, setup: Setup, **kinds: type) -> dict[str, Any]:
    """The options that were given, each a positive `int` or `float` as `kinds` says."""
    for key, value in setup.options.items():
        if key not in kinds:
            raise InputError(f"{plugin} has no option {key!r}; its options are {', '.join(kinds)}.")
        whole = kinds[key] is int
        if isinstance(value, bool) or not isinstance(value, Integral if whole else Real) or not 0 < float(value) < 1e9:
            raise InputError(f"{plugin}.{key} must be a positive {'whole ' * whole}number, not {value!r}.")
    return dict(setup.options)


class WithoutOptions:
    def __init__(self, setup: Setup) -> None:
        if setup.options:
            raise InputError(f"The plugin {type(self).__name__} takes no options, not {', '.join(setup.options)}.")
