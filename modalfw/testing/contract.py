"""A list of small named checks on one kind of plugin."""

from collections.abc import Callable
from typing import Any

from modalfw.base.errors import describe

Check = Callable[..., None]


class Contract:
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.checks: list[Check] = []

    def add(self, check: Check) -> Check:
        self.checks.append(check)
        return check

    def __call__(self, plugin: object, *arguments: Any) -> None:
        failures = []
        for check in self.checks:
            try:
                check(plugin, *arguments)
            except Exception as error:
                failures.append(
                    f"  {check.__name__}: {error if isinstance(error, AssertionError) else describe(error)}"
                )
        name = getattr(plugin, "__name__", type(plugin).__name__)
        require(not failures, "\n".join([f"{name} breaks the {self.kind} contract:", *failures]))


def require(holds: Any, otherwise: str) -> None:
    """An `assert` that `python -O` keeps."""
    if not holds:
        raise AssertionError(otherwise)
