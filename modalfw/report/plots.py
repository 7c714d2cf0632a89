"""The charts of one result."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modalfw.data.mode import Mode
from modalfw.data.result import Result
from modalfw.report.chart import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    PURPLE,
    SKY,
    Axis,
    Band,
    Chart,
    Layer,
    Line,
    Points,
    Rules,
)
from modalfw.report.evidence import Evidence, outline
from modalfw.report.second_opinion import SecondOpinion
from modalfw.report.tables import SPREAD, common_unit

_FREQUENCY = "Frequency (Hz)"
_LOG_SPAN = 8  # the highest mode over the lowest, from which frequency is drawn on a log scale
_MOST_RANGE_DB = 100
_MODEL_WIDTH = 4.5
_CROSS = (0.011, 0.045)  # the room that a cross takes, as shares of the spectra's width and height
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_NAMED_TICKS, _TICK_LETTERS = 8, 7


def modal_band(evidence: Evidence, also_hz: Sequence[float] = ()) -> Axis:
    """The frequencies that hold the modes, those dropped in review too, with a margin."""
    lines, modes = evidence.spectra.frequency_hz, evidence.result.modes
    if not modes:
        return Axis(_FREQUENCY, 0, evidence.record.fs / 2)
    dropped = [one for one in evidence.result.rejected if one.mode]
    held = [*(mode.frequency_hz for mode in modes), *(one.frequency_hz for one in dropped), *also_hz]
    held += [hz for _, hz in evidence.result.population.not_seen] if evidence.result.population else []
    low, high = min(held), max(held)
    nyquist, log = evidence.record.fs / 2, high > _LOG_SPAN * low
    top = nyquist if (4 if log else 1.8) * high > nyquist else 1.3 * high
    return Axis(_FREQUENCY, max(low / 2, min(lines[0], low)) if log else 0, top, log)


def whole_band(evidence: Evidence) -> Axis | None:
    """All that the record holds, if the modal band leaves out much of it."""
    nyquist, band = evidence.record.fs / 2, modal_band(evidence)
    if band.high >= nyquist:
        return None
    if nyquist < 4 * band.high and not band.log:
        return Axis(_FREQUENCY, 0, nyquist)
    return Axis(_FREQUENCY, evidence.result.modes[0].frequency_hz / 3, nyquist, log=True)


def spectra_chart(evidence: Evidence, band: Axis) -> Chart:
    result, spectra = evidence.result, evidence.spectra
    lines, values = spectra.frequency_hz, spectra.singular_values_db
    shown = _within(band, lines)
    raw = [evidence.raw_spectra.singular_values_db[0]] if result.harmonics_hz else []
    layers: list[Layer] = [_mode_rules(result.modes)]
    if result.modes:
        layers.append(Line(lines[shown], spectra.model_db()[shown], AMBER, "Fitted model", _MODEL_WIDTH))
    layers += [Line(lines[shown], row[shown], PURPLE, "As recorded", 0.7) for row in raw]
    styles = [(BLUE, "1st singular value", 1.3), (SKY, "2nd", 1.1), (PALE, "3rd", 0.9)]
    layers += [Line(lines[shown], row[shown], *style) for row, style in zip(values, styles, strict=False)]
    rejected = np.array([one.frequency_hz for one in result.rejected])
    notes = [f"Rejected at {one.frequency_hz:.5g} Hz: {one.reason}" for one in result.rejected]
    harmonics = [f"Harmonic at {frequency:.5g} Hz" for frequency in result.harmonics_hz]
    level = _level_axis(result, np.array([*raw, *values])[:, shown])
    above = _apart(band.share(rejected), level.share(np.interp(rejected, lines, values[0])).clip(0) + 0.06)
    rows = [f"#candidate-{number}" for number in range(1, len(rejected) + 1)]
    unseen = result.population.not_seen if result.population else ()
    missed = [f"Not seen: population mode {mode}, expected near {hz:.4g} Hz" for mode, hz in unseen]
    layers += [
        Rules(np.array(result.harmonics_hz), PURPLE, "Harmonic", True, ["H"] * len(harmonics), harmonics),
        Rules(np.array([hz for _, hz in unseen]), ORANGE, "Expected, not seen", True, ["?"] * len(unseen), missed),
        Points(rejected, level.low + above * (level.high - level.low), INK, "Rejected", "cross", 3.2, (), notes, rows),
    ]
    return Chart("Singular values of the cross-spectrum", band, level, layers, zoom=True)


def stabilisation_chart(evidence: Evidence, opinion: SecondOpinion) -> Chart:
    band = modal_band(evidence, [pair.frequency_hz for pair in opinion.pairs])
    spectra, stable = evidence.spectra, opinion.diagram.stable
    top = float(opinion.diagram.order.max(initial=20)) + 2
    shown = _within(band, spectra.frequency_hz)
    first = spectra.singular_values_db[0, shown]
    first = np.maximum(first - first.max(), -_MOST_RANGE_DB)
    backdrop = top * (0.03 + 0.92 * (first - first.min()) / max(np.ptp(first), 10))
    layers: list[Layer] = [
        Line(spectra.frequency_hz[shown], backdrop, PALE, "1st singular value", 1.1),
        _mode_rules(evidence.result.modes),
        Points(opinion.diagram.frequency_hz[~stable], opinion.diagram.order[~stable], GREY, "Other pole", "ring", 1.7),
        Points(opinion.diagram.frequency_hz[stable], opinion.diagram.order[stable], BLUE, "Stable pole", "dot", 2.8),
    ]
    return Chart("Stabilisation diagram", band, Axis("Model order", 0, top), layers, zoom=True)


def mode_spectrum_charts(evidence: Evidence) -> list[Chart]:
    if not evidence.modes:
        return []
    spectra, charts = evidence.spectra, []
    for index, (near, measured, model) in enumerate(zip(spectra.near, *spectra.of_modes_db(), strict=True)):
        lines = spectra.frequency_hz[near]
        layers: list[Layer] = [
            replace(_mode_rules(evidence.result.modes), label="", notes=(), links=()),
            Line(lines, model[near], AMBER, "Fitted model", _MODEL_WIDTH),
            Line(lines, measured[near], BLUE, "Measured spectrum"),
        ]
        level = replace(_level_axis(evidence.result, np.array([measured[near], model[near]])), label="dB")
        charts.append(Chart(f"Spectrum of mode {index + 1}", Axis(_FREQUENCY, lines[0], lines[-1]), level, layers))
    return charts


def response_charts(evidence: Evidence) -> list[Chart]:
    charts, unit = [], common_unit(evidence.result)
    for number, response in enumerate(evidence.responses, 1):
        starts, low, high = outline(response, 450)
        power = 3 * math.floor(math.log10(np.abs([low, high]).max() or 1) / 3)
        time_s = evidence.start_s + starts / evidence.record.fs
        trace = _trace(time_s, low / 10.0**power, high / 10.0**power, evidence.stop_s, "Response in time")
        label = " ".join(
            filter(None, [f"\N{MULTIPLICATION SIGN}10{str(power).translate(_SUPERSCRIPTS)}" if power else "", unit])
        )
        level = replace(trace.y, label=label, ticks=None)
        charts.append(replace(trace, title=f"Response of mode {number}", y=level))
    return charts


def variation_charts(mode: Mode, unit: str | None) -> list[Chart]:
    """Its frequency and its damping along time or amplitude, if it varies."""
    if not (curve := mode.variation):
        return []
    if curve.against == "time":
        along = Axis.around("Time (s)", curve.at, 0.01)
    else:
        label = f"Amplitude at the loudest sensor{f' ({unit})' if unit else ''}"
        along = Axis(label, curve.at[0] / 1.2, curve.at[-1] * 1.2, log=True)
    charts = []
    for name, symbol, values, mean in (
        ("Frequency", "Hz", curve.frequency_hz, mode.frequency_hz),
        ("Damping", "%", 100 * curve.damping_ratio, 100 * mode.damping_ratio),
    ):
        layers: list[Layer] = [
            Line(np.array([along.low, along.high]), np.full(2, mean), GREY, "Reported", dashed=True),
            Line(curve.at, values, BLUE, f"{name} against {curve.against}"),
        ]
        level = Axis.around(f"{name} ({symbol})", np.append(values, mean if name == "Frequency" else 0), 0.1)
        charts.append(Chart(f"{name} against {curve.against}", along, level, layers))
    return charts


def signal_charts(evidence: Evidence, channels: Sequence[int]) -> list[Chart]:
    """The channels as recorded, each about its own middle. Only the last has a time axis."""
    (starts, low, high), record, charts = evidence.outline, evidence.record, []
    for channel in channels:
        middles = (low[:, channel] + high[:, channel]) / 2
        middle = np.nanmedian(middles) if np.isfinite(middles).any() else 0.0
        trace = _trace(starts / record.fs, low[:, channel] - middle, high[:, channel] - middle, record.duration_s)
        time = trace.x if channel == channels[-1] else replace(trace.x, label="", ticks=())
        charts.append(replace(trace, title=f"Signal of {record.channel_names[channel]}", x=time))
    return charts


def sensor_shape_chart(mode: Mode, names: Sequence[str]) -> Chart:
    places, shape = np.arange(1.0, len(names) + 1), mode.sensor_shape
    layers: list[Layer] = [Line(np.array([0, len(names) + 1]), np.zeros(2), GREY, width=0.8)]
    if mode.sensor_shape_std is not None:
        bars = shape[:, None] + SPREAD * mode.sensor_shape_std[:, None] * [-1, 1, np.nan]
        layers.append(Line(places.repeat(3), bars.ravel(), INK, "95 % interval"))
    known = np.isfinite(shape)
    notes = [f"{name}: {value:.3f}" for name, value in zip(names, shape, strict=True)]
    layers += [
        Line(places[known], shape[known], SKY),
        Points(places, shape, ORANGE, "Measured", size=4 if len(names) < 40 else 2, notes=notes),
    ]
    short = len(names) <= _NAMED_TICKS and max(map(len, names)) <= _TICK_LETTERS
    step = 1 + (len(names) - 1) // 12
    ticks = list(zip(places, names, strict=True)) if short else [(at, f"{at:g}") for at in places[::step]]
    across = Axis("Channel" if short else "Channel, in the record's order", 0.5, len(names) + 0.5, ticks=ticks)
    return Chart("Shape at the sensors", across, Axis("Shape", -1.2, 1.2), layers)


def _trace(time_s: np.ndarray, low: np.ndarray, high: np.ndarray, stop_s: float, label: str = "Time") -> Chart:
    peak = float(np.nan_to_num(np.abs([low, high])).max())
    mark = float(f"{0.7 * peak:.1g}")
    ticks = [(mark, f"{mark:g}"), (-mark, f"\N{MINUS SIGN}{mark:g}")] if peak else []
    per, unit = (3600, "h") if stop_s > 4 * 3600 and stop_s - time_s[0] > 1800 else (1, "s")
    time = Axis(f"{label} ({unit})", time_s[0] / per, stop_s / per)
    level = Axis("", -1.08 * (peak or 1), 1.08 * (peak or 1), ticks=ticks)
    return Chart("", time, level, [Band(time_s / per, low, high, BLUE)])


def _mode_rules(modes: Sequence[Mode]) -> Rules:
    numbers = [str(number) for number in range(1, len(modes) + 1)]
    notes = [f"Mode {number}: {mode.frequency_hz:.5g} Hz" for number, mode in zip(numbers, modes, strict=True)]
    links = [f"#mode-{number}" for number in numbers]
    return Rules(np.array([mode.frequency_hz for mode in modes]), GREEN, "Mode", False, numbers, notes, links)


def _apart(across: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Heights near `up` at which no cross covers another. Both are shares of their axes."""
    placed = up.copy()
    for index, start in enumerate(up):
        others = placed[:index][np.abs(across[:index] - across[index]) < _CROSS[0]]
        tried = start + _CROSS[1] * np.r_[0:8, -1:-9:-1]
        free = (at for at in tried if 0 < at < 0.98 and (np.abs(others - at) > 0.99 * _CROSS[1]).all())
        placed[index] = next(free, min(start, 0.98))
    return placed


def _level_axis(result: Result, levels_db: np.ndarray) -> Axis:
    high = float(levels_db.max())
    low = min(max(float(np.percentile(levels_db, 2)), high - _MOST_RANGE_DB), high - 10)
    unit = common_unit(result)
    label = f"Density (dB re 1 ({unit})²/Hz)" if unit else "Density (dB)"
    return Axis(label, low - 0.06 * (high - low), high + 0.11 * (high - low))


def _within(band: Axis, lines: np.ndarray) -> slice:
    """With one line beyond each end, so that a curve reaches the frame."""
    first, stop = np.searchsorted(lines, [band.low, band.high])
    return slice(max(first - 1, 0), stop + 1)
