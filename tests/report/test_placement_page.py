"""The page of a sensor plan, in a browser."""

import pytest

from helpers.drawings import beam
from modalfw import place

NAME = '<img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    drawing, folder = beam(), tmp_path_factory.mktemp("plan")
    fields = {"nodes": 30 * drawing.nodes, "lines": drawing.edges, "fixed": drawing.fixed, "sensors": {NAME: [4, "z"]}}
    place(fields, 5, keep=True, frequency_hz=2).save(folder)
    return folder / "placement.html"


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_shows_the_sensors_the_duration_and_the_modes(opened, page_file, width):
    page = opened(page_file, width)
    assert page.locator("tbody td").first.inner_text() == f"{NAME} (kept)"
    assert "Record for 11 min (1,223 cycles" in page.locator("p.callout").last.inner_text()
    assert page.locator("canvas").count() == 1 + 4
    drawn = "canvas => canvas.width && canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data"
    page.wait_for_function(f"({drawn})(document.querySelector('canvas')).some?.(Boolean)")
