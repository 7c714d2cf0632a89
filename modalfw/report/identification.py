"""The report of one result."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import PluginError
from modalfw.data.record import Record
from modalfw.data.result import PathLike, Result
from modalfw.report import plots, reviewing, tables
from modalfw.report.drawing import Scene
from modalfw.report.evidence import Evidence
from modalfw.report.outputs import setup_places
from modalfw.report.page import link, page_bytes
from modalfw.report.replacing import files_of, is_own, relative
from modalfw.report.second_opinion import second_opinion

_MOST_SIGNALS = 24


def write_report(result: Result, path: PathLike, record: Record | None = None) -> None:
    page = report_page(result, record, Path(path).with_suffix(".json"), Path(path).parent)
    with atomic_write(path) as file:
        file.write(page)


def report_page(
    result: Result, record: Record | None = None, stored: Path | None = None, folder: Path | None = None
) -> bytes:
    """`stored` is the result's file, and `folder` the page's if that is another. They give its links and commands."""
    geometry, names = result.geometry, result.source["channel_names"]
    has_signals = bool(record or result.record)
    way = relative(stored, folder) if stored and folder and stored.parent != folder else None
    return page_bytes(
        "identification.html",
        result=result,
        facts=list(tables.facts(result)),
        rows=tables.mode_rows(result),
        macs=tables.sensor_macs(result).tolist(),
        settings=list(tables.settings(result)),
        variations=[plots.variation_charts(mode, tables.common_unit(result)) for mode in result.modes],
        sensor_shapes=[] if geometry else [plots.sensor_shape_chart(mode, names) for mode in result.modes],
        sittings=reviewing.sittings(result),
        ticks=reviewing.ticks(result),
        command=reviewing.command_data(result, way, has_signals),
        setups=list(_setups(result, stored, folder)),
        **_scenes(result),
        **(_from_record(result, result.own_record(record)) if has_signals else {"evidence": None}),
    )


def _scenes(result: Result) -> dict[str, Any]:
    if not (geometry := result.geometry):
        return {"drawing": None, "located": None}
    place = result.population.place if result.population and result.population.unusual else None
    return {
        "drawing": Scene(geometry, "The structure and its sensors", sensors=result.source["channel_names"]),
        "located": place and Scene(geometry, "Where it most likely differs", place=place),
        "scenes": [
            Scene(geometry, f"Shape of mode {number}", mode.shape, measured=np.flatnonzero(result.measured_nodes(mode)))
            for number, mode in enumerate(result.modes, 1)
        ],
    }


def _setups(result: Result, stored: Path | None, folder: Path | None) -> Iterator[dict[str, Any]]:
    """Of a merged result: each setup, what it found of each mode, and the link to its report if that is there."""
    places = setup_places(result, stored) if stored else {}
    for setup in result.extra.get("setups", ()):
        name, href = setup["name"], None
        if stored and name in places and is_own(page := places[name].output("report"), "report"):
            href = link(page, folder or stored.parent)
        seen = [{one["name"]: one for one in mode.extra.get("setups", ())}.get(name) for mode in result.modes]
        channels = [result.source["channel_names"][sensor] for sensor in setup["sensors"]]
        yield {"name": name, "href": href, "seen": seen, "channels": channels, "files": files_of(setup)}


def _from_record(result: Result, record: Record) -> dict[str, Any]:
    evidence = Evidence(result, record)
    count = len(record.channel_names)
    channels = np.linspace(0, count - 1, min(count, _MOST_SIGNALS)).round().astype(int).tolist()
    whole_band = plots.whole_band(evidence)
    parts = {
        "evidence": evidence,
        "signals": list(zip(channels, plots.signal_charts(evidence, channels), strict=True)),
        "spectra": plots.spectra_chart(evidence, plots.modal_band(evidence)),
        "whole_spectra": whole_band and plots.spectra_chart(evidence, whole_band),
        "mode_spectra": plots.mode_spectrum_charts(evidence),
        "responses": plots.response_charts(evidence),
    }
    try:
        opinion = second_opinion(evidence.cleaned.signals, evidence.modes)
    except PluginError as error:  # the rest of the report stands without it
        return parts | {"opinion": None, "no_opinion": str(error)}
    return parts | {"opinion": opinion, "stabilisation": plots.stabilisation_chart(evidence, opinion)}
