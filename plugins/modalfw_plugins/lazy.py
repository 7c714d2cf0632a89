"""Factories that import their plugin only when it is chosen."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from modalfw.stages import Factory, Setup


def lazy(package: str, target: str) -> "Factory":
    """A factory for `module:Class` in `package`; the class takes a `Setup`."""
    module, name = target.split(":")

    def create(setup: "Setup") -> Any:
        return getattr(import_module(f"{package}.{module}"), name)(setup)

    return create
