"""`modalfw plugins`: who provides what."""

from modalfw.cli.output import say, table, warn


def plugins() -> None:
    """List the plugins, their problems, and the compiled kernels."""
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
