"""The report of one result."""

from typing import Any

import numpy as np

from modalfw.base.errors import PluginError
from modalfw.data.record import Record
from modalfw.data.result import PathLike, Result
from modalfw.report import plots, tables
from modalfw.report.drawing import Scene
from modalfw.report.evidence import Evidence
from modalfw.report.page import write_page
from modalfw.report.second_opinion import second_opinion

_MOST_SIGNALS = 24


def write_report(result: Result, path: PathLike, record: Record | None = None) -> None:
    geometry, names = result.geometry, result.source["channel_names"]
    write_page(
        path,
        "identification.html",
        result=result,
        facts=list(tables.facts(result)),
        rows=tables.mode_rows(result),
        macs=tables.sensor_macs(result).tolist(),
        settings=list(tables.settings(result)),
        variations=[plots.variation_charts(mode, tables.common_unit(result)) for mode in result.modes],
        drawing=geometry and Scene(geometry, "The structure and its sensors", sensors=names),
        scenes=[
            Scene(geometry, f"Shape of mode {number}", mode.shape, measured=np.flatnonzero(result.measured_nodes(mode)))
            for number, mode in enumerate(result.modes, 1)
            if geometry
        ],
        sensor_shapes=[] if geometry else [plots.sensor_shape_chart(mode, names) for mode in result.modes],
        **(_from_record(result, result.own_record(record)) if record or result.record else {"evidence": None}),
    )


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
