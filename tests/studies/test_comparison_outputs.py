"""`modalfw compare`: its files, and its page in a real browser."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from helpers import chain
from helpers.commands import QUICK
from helpers.mode_files import HERTZ, PLACES, result_of, sines, vertical, write_beam
from modalfw import Record, compare


def test_a_result_against_a_model(run):
    result_of().save("test.json")
    write_beam(Path("model.unv"), [*(1.1 * HERTZ), 40])
    ran = run("compare test.json model.unv --out out")
    stored = json.loads(Path("out/comparison.json").read_text())
    assert (ran.status, ran.err, stored["unpaired_first"], stored["unpaired_second"]) == (0, "", [], [3])
    assert [
        (pair["first"], pair["second"], round(pair["frequency_change_percent"], 3)) for pair in stored["pairs"]
    ] == [(n, n, 10) for n in range(3)]
    assert "+10.00*" in ran.out and "only in model: 40 Hz" in ran.out
    assert run("compare test.json model.unv --out out").status == 0


def test_records_are_identified(run):
    Record(chain.ambient(200), chain.FS).save("before.npz")
    Record(chain.ambient(200), 0.97 * chain.FS).save("after.npz")
    assert run(f"compare before.npz after.npz --out out {QUICK}").status == 0
    pairs = json.loads(Path("out/comparison.json").read_text())["pairs"]
    assert [round(pair["frequency_change_percent"]) for pair in pairs] == [-3] * 5


def test_other_work_is_not_replaced(run):
    for name in "abc":
        result_of().save(f"{name}.json")
    run("compare a.json b.json --out out")
    before = Path("out/comparison.json").read_text()
    ran = run("compare a.json c.json --out out")
    assert (ran.status, Path("out/comparison.json").read_text()) == (2, before) and "--overwrite" in ran.err
    assert run("compare a.json c.json --out out --overwrite").status == 0
    Path("out/comparison.html").write_text("mine")
    assert "not written by modalfw" in run("compare a.json c.json --out out --overwrite").err
    result_of().save("comparison.json")
    assert "is an input" in run("compare a.json comparison.json --out . --overwrite").err


def test_the_page_on_a_phone(tmp_path):
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on the PATH")
    shapes = sines(PLACES)
    shapes[2, 3] += 0.3
    test = result_of(shapes=shapes, name="<u>deck</u>", names=["a", "b", "c", "</script><i>", "e"])
    test = replace(test, modes=tuple(replace(mode, shape=vertical(mode.sensor_shape)) for mode in test.modes))
    compare(test, write_beam(tmp_path / "model.unv", [*(1.1 * HERTZ), *range(40, 60)])).save(tmp_path)
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program).new_page(viewport={"width": 390, "height": 800})
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto((tmp_path / "comparison.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.inner_text("h1") == "<u>deck</u> and model"
        assert "+10.00*" in page.inner_text("#pairs tbody tr") and page.locator("#mac .paired").count() == 3
        page.click("text=3 → 3")
        assert "differ most at </script><i>" in page.inner_text("article:target")
        page.wait_for_selector("article:target svg.chart text", state="attached")
        scene = json.loads(page.text_content("article:target .viewer script"))
        assert (len(scene["shapes"]), np.argmax(scene["shading"]), faults) == (2, 3, [])
