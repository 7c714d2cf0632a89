"""The report: its numbers, and the page in a real browser."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import welch

from helpers import chain
from modalfw import Decomposition, Mode, Record, Rejected, identify
from modalfw.report import evidence
from modalfw.report.evidence import Evidence
from modalfw.report.second_opinion import paired, second_opinion
from modalfw.report.tables import mode_rows, sensor_macs
from modalfw.stages import Stabilisation

NAMES = ["<b>west</b>", "</script><i>", "dead & gone", "{{ 1 + 1 }}", "Süd " + "x" * 120]
ORANGE = [213, 94, 0, 255]


@pytest.fixture(scope="module")
def result():
    values = chain.ambient()
    values += 2 * np.sin(2 * np.pi * 5.3 * np.arange(len(values)) / chain.FS)[:, None]
    values[:, 2] = 0
    record = Record(
        values,
        chain.FS,
        channel_names=NAMES,
        units="m/s²",
        name="<u>chain</u>",
        nodes=[[0, 0, z] for z in range(6)],
        edges=[[z, z + 1] for z in range(5)],
        fixed=[[1, 1, 1]] + [[0, 1, 1]] * 5,
        sensor_nodes=[1, 2, 3, 4, 5],
        sensor_directions=[[1, 0, 0]] * 5,
    )
    return identify(record, band=(0, 9))


def test_spectra_are_densities_and_the_model_meets_them(result):
    spectra = Evidence(result, result.record).spectra
    lines, total = spectra.frequency_hz, (10 ** (spectra.singular_values_db / 10)).sum(0)
    welch_hz, densities = welch(chain.ambient()[:, [0, 1, 3, 4]], chain.FS, nperseg=2048, axis=0)
    expected = np.interp(lines, welch_hz, densities.sum(1))
    assert abs(np.median(10 * np.log10(total / expected)[(lines > 1) & (lines < 10)])) < 0.3
    measured, model = spectra.of_modes_db()
    assert np.abs(measured - model)[spectra.near].mean() < 1.5
    assert np.nanmean(np.abs(spectra.model_db() - spectra.singular_values_db[0])) < 1.5


def test_a_wrong_mode_shows_as_a_misfit(result):
    wrong = replace(result, modes=(replace(result.modes[1], frequency_hz=3.95),))
    spectra = Evidence(wrong, result.record).spectra
    assert np.abs(np.subtract(*spectra.of_modes_db()))[spectra.near].mean() > 3


def test_the_second_opinion(result):
    shown = Evidence(result, result.record)
    opinion = second_opinion(shown.cleaned.signals, shown.modes)
    assert [pair.number for pair in opinion.pairs] == [1, 2, 3, 4, None]  # the fifth is outside the band
    assert all(pair.mac > 0.98 for pair in opinion.pairs[:4])
    columns = np.abs(opinion.diagram.frequency_hz[opinion.diagram.stable] / chain.FREQUENCIES[:, None] - 1) < 0.01
    assert columns.sum(1).min() >= 10


def test_the_second_opinion_agrees_with_its_diagram():
    modes = [Mode(hz, 0.01, np.array([1.0, 0])) for hz in (2.0, 2.01, 3.0, 4.0, 5.0)]
    others = Mode(2.0, 0.01, np.array([1.0, 0])), Mode(4.0, 0.01, np.array([0, 1.0]))
    poles = np.tile([2.0, 3.01, 4.0, 5.0], 10)
    diagram = Stabilisation(np.arange(10).repeat(4), poles, poles < 5)
    found = Decomposition(others, (Rejected(3.01, "its phases are scattered"),), stabilisation=diagram)
    assert [pair.remark for pair in paired(modes, found) if pair.own] == [
        "",
        "Stable at 2.000 Hz in 10 model orders; SSI takes that for mode 1.",
        "Stable at 3.010 Hz in 10 model orders; SSI sets it aside: its phases are scattered.",
        "Stable at 4.000 Hz in 10 model orders, with another shape (MAC 0.00).",
        "No stable pole.",
    ]


def test_intervals_and_macs(result):
    mode = replace(result.modes[0], frequency_hz=2.0, frequency_std_hz=1e-4, damping_ratio=0.01, damping_std=0.01)
    (row,) = mode_rows(replace(result, modes=(mode,)))
    assert (row["frequency_interval"], row["damping_interval"]) == ("1.9998 to 2.0002", "0.00 to 2.96")
    shapes = chain.SHAPES[:4, [0, 1, 3, 4]]
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    np.testing.assert_allclose(sensor_macs(result), (shapes @ shapes.T) ** 2, atol=0.03)


def test_a_long_record_shows_its_loudest_stretch(monkeypatch, tmp_path):
    monkeypatch.setattr(evidence, "MOST_VALUES", 150_000)
    values = chain.ambient(4000)
    values[100_000:140_000] *= 3
    values[:90_000, 0] = np.nan  # left out of the result, though whole in the stretch
    long = identify(Record(values, chain.FS))
    shown = Evidence(long, long.record)
    assert 1950 < shown.start_s < shown.stop_s < 2850
    assert shown.channels.tolist() == [1, 2, 3, 4]
    long.report(tmp_path / "long.html")
    assert "the loudest stretch" in (tmp_path / "long.html").read_text()
    assert (tmp_path / "long.html").stat().st_size < 500_000


def sections(page):
    return page.eval_on_selector_all("section", "all => all.map(one => one.id)")


def picture(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def measured_dots(canvas):
    """The separate runs of pixel rows that hold the colour of a sensor."""
    script = """(canvas, colour) => {
        const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const [pixels, [wanted]] = [new Uint32Array(data.buffer), new Uint32Array(new Uint8Array(colour).buffer)];
        return Array.from({ length: height }, (_, y) => pixels.subarray(y * width, (y + 1) * width).includes(wanted));
    }"""
    return (np.diff(np.array(canvas.evaluate(script, ORANGE), int)) == 1).sum()


def test_the_page_holds_everything_and_names_stay_text(opened, result):
    page = opened(result.drop(result.modes[3], "<s>a pump</s>"))
    expected = [
        "modes",
        "spectra",
        "shapes",
        "mac",
        "second-opinion",
        "signals",
        "sensors",
        "rejected",
        "overrule",
        "settings",
    ]
    assert sections(page) == expected
    assert page.inner_text("h1") == "<u>chain</u>"
    assert page.locator(".signal b").all_inner_texts() == NAMES
    assert "<s>a pump</s>" in page.inner_text("#review")
    assert result.warnings and all(warning in page.inner_text("#warnings") for warning in result.warnings)
    listed = [float(text) for text in page.locator("#mode-table td:nth-child(2)").all_inner_texts()]
    np.testing.assert_allclose(listed, chain.FREQUENCIES[:3], rtol=0.01)
    marks = " ".join(page.locator("#spectra > figure title").all_text_contents())
    assert all(mark in marks for mark in ("Mode 3: 6.5", "Harmonic at 5.3", "outside the band"))
    assert "Fitted model" in page.inner_text("#spectra .legend >> nth=0")
    assert (page.locator("article .chart").count(), page.locator(".mac td").count()) == (6, 9)
    assert "likelihood (modalfw" in page.inner_text("#settings")


def test_a_shape_moves_turns_and_prints(opened, result):
    page = opened(result)
    canvas = page.locator("#mode-1 canvas")
    canvas.scroll_into_view_if_needed()
    page.wait_for_function(
        "([canvas, was]) => canvas.toDataURL() != was", arg=[canvas.element_handle(), picture(canvas)]
    )
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    on_paper = picture(canvas)
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.click("#mode-1 [data-pause]")
    assert picture(canvas) == on_paper
    assert measured_dots(canvas) == 4  # the dead channel's node is inferred

    canvas.drag_to(canvas, source_position={"x": 100, "y": 100}, target_position={"x": 180, "y": 130})
    assert picture(canvas) != on_paper
    page.click("#mode-1 [data-view=XZ]")
    assert picture(canvas) == on_paper
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 6


def test_without_modes_geometry_or_record(opened, result):
    page = opened(identify(Record(np.random.default_rng(0).standard_normal((5000, 3)), 50)))
    assert "No modes were found" in page.inner_text("#modes")
    assert sections(page) == ["modes", "spectra", "second-opinion", "signals", "rejected", "overrule", "settings"]

    page = opened(identify(Record(chain.ambient(300)[:, 0], chain.FS)))
    assert (page.locator("canvas").count(), page.locator("[aria-label='Shape at the sensors']").count()) == (0, 5)

    page = opened(replace(result, record=None))
    assert sections(page) == ["modes", "shapes", "mac", "sensors", "rejected", "overrule", "settings"]


def test_two_thousand_nodes(opened, result, tmp_path):
    record = result.record.replace(
        nodes=[[0, 0, z] for z in range(2000)],
        edges=[[z, z + 1] for z in range(1999)],
        fixed=None,
        sensor_nodes=[399, 799, 1199, 1599, 1999],
    )
    page = opened(identify(record, shape_encoder="none"))
    assert measured_dots(page.locator("#mode-2 canvas")) == 4
    assert (tmp_path / "report.html").stat().st_size < 600_000
