"""The page of a comparison, in a real browser."""

import json
from dataclasses import replace

import numpy as np

from helpers.mode_files import HERTZ, PLACES, result_of, sines, vertical, write_beam
from modalfw import compare


def test_the_page_on_a_phone(opened, tmp_path):
    shapes = sines(PLACES)
    shapes[2, 3] += 0.3
    test = result_of(shapes=shapes, name="<u>deck</u>", names=["a", "b", "c", "</script><i>", "e"])
    test = replace(test, modes=tuple(replace(mode, shape=vertical(mode.sensor_shape)) for mode in test.modes))
    compare(test, write_beam(tmp_path / "model.unv", [*(1.1 * HERTZ), *range(40, 60)])).save(tmp_path)
    page = opened(tmp_path / "comparison.html", 390)
    assert page.inner_text("h1") == "<u>deck</u> and model"
    assert "+10.00*" in page.inner_text("#pairs tbody tr") and page.locator("#mac .paired").count() == 3
    page.click("text=3 → 3")
    assert "differ most at </script><i>" in page.inner_text("article:target")
    page.wait_for_selector("article:target svg.chart text", state="attached")
    scene = json.loads(page.text_content("article:target .viewer script"))
    assert (len(scene["shapes"]), np.argmax(scene["shading"])) == (2, 3)
