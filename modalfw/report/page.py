"""Filling an HTML template. Every value is escaped, so a user's names stay text."""

import os
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from modalfw import __version__
from modalfw.base.atomic_files import atomic_write
from modalfw.report.svg import draw


def render(template: str, **values: Any) -> str:
    """A template of `modalfw/report/templates`. In it, `chart | draw(width, height)` draws a `Chart`."""
    return _environment().get_template(template).render(**values)


def write_page(path: str | os.PathLike[str], template: str, **values: Any) -> None:
    """Write a page, whole or not at all."""
    page = render(template, **values)
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("modalfw.report"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["draw"] = draw
    environment.filters["figures"] = lambda value, count=5: f"{value:#.{count}g}".rstrip(".")
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals["version"] = __version__
    return environment
