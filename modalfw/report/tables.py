"""A result's figures as text, for the report and for notebooks."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from modalfw.base.units import in_one_unit
from modalfw.data.mode import Mode, mac
from modalfw.data.result import Result
from modalfw.report.page import render

SPREAD = 1.96  # standard deviations on each side of a 95 % interval
UNKNOWN = "\N{EN DASH}"


def notebook_html(result: Result) -> str:
    return render("notebook.html", result=result, rows=mode_rows(result))


def mode_rows(result: Result) -> list[dict[str, Any]]:
    return [_mode_row(number, mode) for number, mode in enumerate(result.modes, 1)]


def sensor_macs(result: Result) -> np.ndarray:
    """[M, M], each pair compared on the channels that both have."""
    shapes = np.array([mode.sensor_shape for mode in result.modes])
    if not len(shapes):
        return np.empty((0, 0))
    filled, known = np.nan_to_num(shapes), np.isfinite(shapes)
    return np.array([mac(filled * mask, shape * known).diagonal() for shape, mask in zip(filled, known, strict=True)])


def common_unit(result: Result) -> str | None:
    converted = result.source.get("converted_to")
    units = {converted} if converted else set(in_one_unit(result.source.get("units") or ())[1])
    return (units.pop() or "").replace("^2", "²") or None if len(units) == 1 else None


def facts(result: Result) -> Iterator[str]:
    source = result.source
    count = len(source["channel_names"])
    yield f"{count} channel{'s' * (count != 1)}"
    if "setups" in result.extra:
        yield f"joined from {len(result.extra['setups'])} setups"
    elif source.get("samples") and source.get("fs"):
        seconds = source["samples"] / source["fs"]
        length = f"{seconds:.5g} s" if seconds < 7200 else f"{seconds / 3600:.4g} h"
        yield f"{length} at {source['fs']:.6g} Hz"
    if result.geometry:
        yield f"{len(result.geometry.nodes):,} nodes"
    if source.get("start_time"):
        yield f"started {source['start_time']}"
    if source.get("temperature") is not None:
        yield f"temperature {source['temperature']:.4g}"


def settings(result: Result) -> Iterator[tuple[str, str]]:
    made = result.produced_by
    if file := result.source.get("file"):
        yield "Record", file
    for kind, plugin in made.get("plugins", {}).items():
        yield kind.replace("-", " ").capitalize(), f"{plugin['name']} ({plugin['provider']} {plugin['version']})"
    unset = {"band": "all frequencies", "model": "the shipped weights"}
    for name, value in made.get("settings", {}).items():
        if name == "band" and value:
            value = f"{value[0]:g} to {value[1]:g} Hz"
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield name.replace("_", " ").capitalize(), unset.get(name, "none") if value in (None, {}) else text
    yield "Versions", ", ".join(f"{name} {version}" for name, version in made.get("versions", {}).items())


def rounded_down(least_mac: float) -> float:
    """To two decimals, so that it stays a bound."""
    return math.floor(round(100 * least_mac, 6)) / 100


def _mode_row(number: int, mode: Mode) -> dict[str, Any]:
    frequency, frequency_interval = _estimate(mode.frequency_hz, mode.frequency_std_hz, 4)
    damping, damping_interval = _estimate(100 * mode.damping_ratio, mode.damping_std and 100 * mode.damping_std, 3)
    return {
        "number": number,
        "frequency": frequency,
        "frequency_interval": frequency_interval,
        "damping": damping,
        "damping_interval": damping_interval,
        "signal_to_noise": UNKNOWN if mode.signal_to_noise_db is None else f"{mode.signal_to_noise_db:.0f}",
        "collinearity": f"{mode.phase_collinearity:.2f}",
        "confidence": UNKNOWN if mode.confidence is None else f"{mode.confidence:.2f}",
        "least_mac": None if mode.least_mac is None else f"{rounded_down(mode.least_mac):.2f}",
        "population_mode": mode.population_mode,
        "accepted": mode.accepted,
        "doubts": "; ".join(mode.doubts),
        "variation": mode.variation,
    }


def _estimate(value: float, deviation: float | None, digits: int) -> tuple[str, str]:
    """A value and its interval, to `digits` figures, or to up to three more where the interval needs them."""
    decimals = digits - 1 - math.floor(math.log10(max(abs(value), 0.1 if digits < 4 else 1e-9)))
    if not deviation or not math.isfinite(deviation):
        return f"{value:.{max(decimals, 0)}f}", UNKNOWN
    reach = SPREAD * deviation
    decimals = max(min(-math.floor(math.log10(reach)), decimals + 3), decimals, 0)
    return f"{value:.{decimals}f}", f"{max(value - reach, 0):.{decimals}f} to {value + reach:.{decimals}f}"
