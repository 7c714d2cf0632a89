"""Filling an HTML template. Every value is escaped, so a user's names stay text.

A page extends `base.html`, which adds the scripts that it needs. In it:

- `{{ chart | draw(width, height) }}` draws a `Chart`, as wide as its place. `width` is its width on paper, in pixels.
- `{{ scene | view }}` draws a `Scene`, and `view(wide=true)` suits one that spans the page.
- `base.css` has `.pair` (two columns, or one on a phone), `.callout`, `.note`, `.scroll` round a wide table, and
  `.minor` for the cells of a column that a phone leaves out.
"""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from markupsafe import Markup

from modalfw import __version__
from modalfw.base.atomic_files import atomic_write
from modalfw.report.chart import Chart
from modalfw.report.chart_data import chart_data
from modalfw.report.drawing import Scene, scene_data, structure_data, support_nodes
from modalfw.report.replacing import relative

if TYPE_CHECKING:
    from jinja2 import Environment
    from jinja2.runtime import Context


def render(template: str, **values: Any) -> str:
    """A template of `modalfw/report/templates`."""
    return _environment().get_template(template).render(**values, sent_geometries=[])


def page_bytes(template: str, **values: Any) -> bytes:
    return render(template, **values).encode(errors="replace")


def write_page(path: str | os.PathLike[str], template: str, **values: Any) -> None:
    """Write a page, whole or not at all."""
    page = page_bytes(template, **values)
    with atomic_write(path) as file:
        file.write(page)


def link(file: Path, folder: Path) -> str:
    """The URL of a file, for a page in that folder. It holds when both are moved together."""
    way = file.name if file.parent == folder else f"{relative(file.parent, folder)}/{file.name}".removeprefix("./")
    return quote(os.fsencode(way))


def place_text(place: Sequence[float]) -> str:
    return f"{', '.join(f'{axis} = {round(value, 2):z.10g}' for axis, value in zip('xyz', place, strict=True))} m"


def _draw(chart: Chart, width: int = 940, height: int = 300) -> Markup:
    return Markup(render("chart.html", chart=chart, data=chart_data(chart), width=width, height=height))


def _view(context: "Context", scene: Scene, wide: bool = False) -> Markup:
    sent, geometry = context["sent_geometries"], scene.geometry
    if first := geometry not in sent:
        sent.append(geometry)
    return Markup(
        render(
            "scene.html",
            scene=scene,
            data=scene_data(scene),
            wide=wide,
            number=sent.index(geometry),
            structure=first and structure_data(geometry),
            supported=bool(support_nodes(geometry)),
        )
    )


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context  # most runs write no page

    environment = Environment(
        loader=PackageLoader("modalfw.report"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["draw"], environment.filters["view"] = _draw, pass_context(_view)
    environment.filters["figures"] = lambda value, count=5: f"{value:#.{count}g}".rstrip(".")
    environment.filters["place"] = place_text
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals["version"] = __version__
    return environment
