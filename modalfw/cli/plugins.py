"""`modalfw plugins`: who provides what."""

from typing import Annotated

import typer

from modalfw.base.errors import PluginError
from modalfw.cli.output import say, table, warn


def plugins(name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Show its options.")] = None) -> None:
    """List the plugins, their problems, and the compiled kernels; or one plugin's options."""
    if name is None:
        _list_all()
    else:
        _describe(name)


def _describe(name: str) -> None:
    from modalfw.pipeline.engine import Engine
    from modalfw.registry import installed_plugins

    registry = installed_plugins()
    kinds = [kind for kind, offers in registry.offers.items() if name in offers]
    if not kinds:
        raise PluginError(" ".join([f"There is no plugin {name!r}; `modalfw plugins` lists them.", *registry.problems]))
    for kind in kinds:
        offer, rows = registry.find(kind, name), registry.options_of(kind, name, Engine(lazy=True).setup)
        say(f"The {kind} {name} of {offer.provider} {offer.version}".strip() + (":" if rows else " has no options."))
        say(*table(["option", "values", "default", "meaning"], rows, "<") if rows else ())


def _list_all() -> None:
    from modalfw.hookspecs import API_VERSION
    from modalfw.ops import build_info
    from modalfw.registry import installed_plugins

    registry = installed_plugins()
    rows = [
        [kind, name, offer.provider, offer.version]
        for kind, offers in registry.offers.items()
        for name, offer in offers.items()
    ]
    say(*table(["kind", "name", "provider", "version"], rows, "<"), "", f"Hook API: {API_VERSION}. {build_info()}")
    for problem in registry.problems:
        warn(problem)
