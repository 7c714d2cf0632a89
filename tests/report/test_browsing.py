"""The pages as an engineer uses them: zooming, reading reasons, reviewing, and following links."""

import itertools
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import modalfw
from helpers import chain
from helpers.commands import QUICK
from modalfw import Membership, Record, Rejected, Result, Unseen
from modalfw.cli import main
from modalfw.fleet.index import write_index
from modalfw.report import page as pages
from modalfw.report.chart import Axis, Chart, Points
from modalfw.report.drawing import Scene, scene_data

NOTE = """it's "$(touch hit)" `touch hit` \\ <b>& \N{RIGHT SINGLE QUOTATION MARK}; --drop 1!"""
CLOSE = [Rejected(5.0, "the first of three"), Rejected(5.00001, "the second"), Rejected(5.002, "the third")]
WRITTEN = """() => {
    const write = CanvasRenderingContext2D.prototype.fillText;
    window.written = [];
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
        if (this.canvas.closest("dialog")) written.push([text, x, y, this.measureText(text).width]);
        write.call(this, text, x, y);
    };
}"""


def record(masses=range(5), seed=0):
    return Record(
        chain.ambient(150, seed)[:, list(masses)],
        chain.FS,
        nodes=[[0, 0, z] for z in range(6)],
        edges=[[z, z + 1] for z in range(5)],
        fixed=[[1, 1, 1]] + [[0, 1, 1]] * 5,
        sensor_nodes=[mass + 1 for mass in masses],
        sensor_directions=[[1, 0, 0]] * len(masses),
    )


@pytest.fixture(scope="module")
def result():
    found = modalfw.identify(record(), shape_encoder="none")
    modes = [replace(mode, population_mode=number, least_mac=0.899) for number, mode in enumerate(found.modes, 1)]
    modes[0] = replace(modes[0], doubts=("its sensors do not move in phase, so it may be two modes",))
    standing = Membership(True, 7.52, (0.0, 0.0, 2.5), 1, (Unseen(6, 10.5),))
    return replace(found, modes=tuple(modes), rejected=tuple(CLOSE), population=standing)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def mark(page, note):
    return page.locator("#spectra .chart >> nth=0").locator(f"path:has(title:has-text('{note}'))")


def ticks(page):
    return [float(text) for text in page.locator("#spectra .chart >> nth=0").locator(".tick").all_text_contents()]


def words(command):
    """As a real shell splits it."""
    split = subprocess.run(["sh", "-c", f"printf '%s\\0' {command}"], capture_output=True, check=True)
    return split.stdout.decode().split("\0")[1:-1]


def carry_out(page):
    with pytest.raises(SystemExit) as ended:
        main(words(page.inner_text("#command")))
    assert ended.value.code == 0


def test_spectra_zoom_and_each_cross_gives_its_own_reason(opened, result):
    page = opened(result, reduced_motion="reduce")
    chart, tip = page.locator("#spectra .chart >> nth=0"), page.locator("#spectra .tip >> nth=0")
    chart.scroll_into_view_if_needed()
    for candidate in CLOSE:
        page.mouse.move(*middle(mark(page, candidate.reason)))
        assert candidate.reason in tip.inner_text()

    whole, (x, y) = ticks(page), middle(mark(page, "the second"))
    page.mouse.move(x - 20, y)
    page.mouse.down()
    page.mouse.move(x + 20, y)
    page.mouse.up()
    assert 4.6 < min(ticks(page)) < 5 < max(ticks(page)) < 5.4
    page.mouse.move(0, 0)
    for candidate in CLOSE:
        page.keyboard.press("ArrowRight")
        assert candidate.reason in tip.inner_text()
    page.keyboard.press("0")
    assert ticks(page) == whole
    page.keyboard.press("Enter")
    assert "the third" in page.inner_text("tr:target")


def test_on_a_phone(opened, result):
    page = opened(result, 390, has_touch=True, reduced_motion="reduce")
    heights = page.eval_on_selector_all(
        ".chart text",
        "all => all.filter(one => one.textContent).map(one => one.getScreenCTM()).map(m => Math.hypot(m.a, m.b))",
    )
    assert min(heights) > 0.99
    for cell in ("#mode-table td.damping", "#rejected td.text", "#rejected [data-tick]"):
        box = page.locator(cell).first.bounding_box()
        assert 0 < box["x"] < box["x"] + box["width"] < 390
    assert page.locator("#rejected td.text").first.bounding_box()["width"] > 300

    page.locator("#spectra .chart >> nth=0").scroll_into_view_if_needed()
    page.touchscreen.tap(*middle(mark(page, "the second")))
    assert "the second" in page.inner_text("#spectra .tip >> nth=0")
    assert mark(page, "Not seen").count() == 1
    page.tap("#spectra [aria-label='Zoom in'] >> nth=0")
    assert 1 < min(ticks(page)) < 5 < max(ticks(page)) < 9

    small = page.locator("#mode-1 canvas").bounding_box()
    page.tap("#mode-1 [data-enlarge]")
    assert page.locator("dialog canvas").bounding_box()["height"] > 2 * small["height"]
    page.keyboard.press("Escape")
    page.wait_for_selector("dialog", state="detached")

    assert "near x = 0, y = 0, z = 2.5 m" in page.inner_text("#population")
    assert "Most likely place" in page.inner_text("#population .legend")
    assert "population mode 6" in page.inner_text("#population")
    assert "MAC of 0.89 or more" in page.inner_text("#mode-2") and "population mode 2" in page.inner_text("#mode-2")


def test_the_ticks_give_a_command_that_works(opened, run, capsys):
    folder = Path("it's $here #1")
    record().save(folder / "-deck?.npz")
    with pytest.raises(SystemExit):
        main(["identify", str(folder), "--out", str(folder / "out"), "--band", "2", "20", "--shape-encoder", "none"])
    with pytest.raises(SystemExit):
        main(["report", str(folder / "out"), "--out", "pages"])
    before = Result.load(folder / "out/-deck?.json")
    page = opened(Path("pages/-deck?.html"), reduced_motion="reduce")
    assert page.is_hidden("#ticked") and page.is_disabled("#copy")
    page.check("#mode-2 [data-tick]")
    page.check("#rejected tr:has-text('outside the band') [data-tick]")
    page.fill("[name=note]", NOTE)
    assert page.is_checked("[aria-label='Drop mode 2'] >> nth=0") and "1 to drop, 1 to" in page.inner_text("#ticked")
    carry_out(page)
    after = Result.load(folder / "out/reviewed/-deck?.json")
    kept = [mode.frequency_hz for mode in (before.modes[0], *before.modes[2:])]
    assert after.modes[0].accepted and [mode.frequency_hz for mode in after.modes[1:]] == kept
    assert after.review[0]["note"] == NOTE and not Path("hit").exists()
    page.select_option("[name=shell]", "powershell")
    assert "--note 'it''s" in page.inner_text("#command")

    page.goto((folder / "out/reviewed/-deck?.html").resolve().as_uri())
    assert all(text in page.inner_text("header") for text in ("REVIEWED", NOTE, after.review[0]["time"][:10]))
    page.check("#rejected tr:has-text('dropped in review') [data-tick]")
    carry_out(page)
    assert len(Result.load(folder / "out/reviewed-2/-deck?.json").modes) == len(before.modes) + 1


def test_a_merged_page_leads_to_its_setups(opened, run):
    record([0, 1, 2]).save("in/low#1.npz")
    record([2, 3, 4], 1).save("in/high.npz")
    assert run(f"merge in --out out --band 2 20 {QUICK}").status == run("report out").status == 0
    page = opened(Path("out/merged.html"), reduced_motion="reduce")
    assert page.locator("#rejected tbody tr").count() > 0 == page.locator("[data-tick=accept]").count()
    page.check("[aria-label='Drop mode 1'] >> nth=0")
    carry_out(page)
    for merged in ("out/merged.html", "out/reviewed/merged.html"):
        page.goto(Path(merged).resolve().as_uri())
        page.click("#setups a:has-text('low#1') >> nth=0")
        page.wait_for_selector("#spectra .chart")
        assert page.inner_text("h1") == "low#1"


def test_sensor_labels_do_not_overprint(opened, result):
    names = [f"{place} {number}" for number, place in enumerate(["north", "south", "east", "west"] * 6)]
    geometry = replace(
        result.geometry,
        nodes=np.outer(range(24), [0, 0, 1.0]) ** 3,
        fixed=np.zeros((24, 3), bool),
        sensor_nodes=np.arange(24) // 2,
        sensor_directions=np.tile([1.0, 0, 0], (24, 1)),
    )
    source = {**result.source, "channel_names": names}
    page = opened(replace(result, modes=(), record=None, population=None, geometry=geometry, source=source))
    page.evaluate(WRITTEN)
    page.click("#sensors [data-enlarge]")
    labels = {text: box for text, *box in page.evaluate("written") if len(text) > 1}
    assert sorted(", ".join(labels).split(", ")) == sorted(names)
    for (x, y, width), (other_x, other_y, other_width) in itertools.combinations(labels.values(), 2):
        assert abs(y - other_y) >= 12 or abs(x - other_x) >= (width + other_width) / 2


def test_dates_and_overlaid_shapes(opened, result, tmp_path):
    shape = result.modes[1].shape
    scene = Scene(result.geometry, "Both", shape, -3 * shape, ("Before", "After"))
    first, second = scene_data(scene)["shapes"]
    assert first == second
    days = 1_704_067_200 + 86400.0 * np.arange(366)  # 2024
    chart = Chart("Year", Axis("Date", *days[[0, -1]], dates=True), Axis("", 0, 1), [Points(days, days * 0)], zoom=True)
    template = '{% extends "base.html" %}{% block content %}{{ chart | draw }}' + "{{ scene | view }}" * 2
    text = (
        pages._environment()
        .from_string(template + "{% endblock %}")
        .render(chart=chart, scene=scene, sent_geometries=[])
    )
    (tmp_path / "own.html").write_text(text, "utf-8")
    page = opened(tmp_path / "own.html", reduced_motion="reduce")
    assert page.locator(".tick").all_text_contents()[:2] == ["2024-01", "2024-03"]
    for _ in range(5):
        page.click("[aria-label='Zoom in']")
    assert {text[:7] for text in page.locator(".tick").all_text_contents()} == {"2024-06", "2024-07"}
    assert text.count('"edges":') == 1 and "After" in page.inner_text(".viewer >> nth=1")


def test_the_overview_puts_attention_first_and_its_links_work(opened, result, tmp_path):
    plain = replace(result, record=None, population=None, modes=result.modes[1:], warnings=())
    plain = replace(plain, modes=tuple(replace(mode, doubts=()) for mode in plain.modes))
    members = {"plain": plain, "<i>still %41": replace(plain, modes=()), "odd": replace(result, record=None)}
    results = [replace(one, source={**one.source, "name": name}) for name, one in members.items()]
    page = opened(write_index(results, tmp_path / "fleet"), 390)
    assert page.locator("tbody a").all_inner_texts() == ["odd", "_i_still %41", "plain"]
    assert "near x = 0, y = 0, z = 2.5 m" in page.inner_text("#attention tbody tr >> nth=0")
    page.fill("#filter", "NO MODES")
    assert page.locator("tbody tr:visible").count() == 1
    page.click("tbody a:visible")
    page.wait_for_selector("#modes")
    assert page.inner_text("h1") == "<i>still %41"
