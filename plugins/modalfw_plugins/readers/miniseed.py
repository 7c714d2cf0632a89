"""miniSEED, versions 2 and 3."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from modalfw import InputError
from modalfw.io import check_size, parsed_as
from modalfw.tables import FoundRate, Label, Waveform, joined, waveform_arguments
from modalfw_plugins.readers.base import PickingReader

_INSTRUMENTS = dict.fromkeys("HLPN", "") | {"K": "temperature", "D": "load", "S": "load"}  # by the channel's code
_SENSORS = {"N": "accelerometers"} | dict.fromkeys("HLP", "seismometers")
_WIDEST_VALUE = 8  # bytes
_FURTHEST_RATE = 0.05  # chosen: from the header's; records that lie further apart have gaps between them


class MiniseedReader(PickingReader):
    def read(self, path: Path) -> dict[str, Any]:
        try:
            import pymseed
        except ImportError:
            raise InputError("Reading miniSEED needs an extra: pip install '.[miniseed]'.") from None
        with parsed_as("a miniSEED file"):
            check_size(path.stat().st_size / _WIDEST_VALUE)
            stamps = defaultdict(list)
            with pymseed.MS3Record.from_file(str(path)) as headers:
                for record in headers:
                    stamps[record.sourceid].append((record.starttime, record.samplecnt))
            check_size(sum(count for records in stamps.values() for _, count in records))
            with pymseed.MS3TraceList(path, unpack_data=True) as traces:
                timed = [trace for trace in traces if trace[0].samprate > 0 and trace[0].sampletype != "t"]
                names = [".".join(pymseed.sourceid2nslc(trace.sourceid)) for trace in timed]
                waveforms = [_waveform(name, one, stamps[one.sourceid]) for name, one in zip(names, timed, strict=True)]
        arguments = waveform_arguments(waveforms, self.wanted)
        if {_SENSORS.get(_instrument(name)) for name in arguments["channel_names"]} >= {*_SENSORS.values()}:
            arguments["warnings"].append(
                "It mixes accelerometers and seismometers, so shapes mix their units; --channels picks one kind."
            )
        return arguments


def _instrument(name: str) -> str:
    return name.rpartition(".")[2][1:2]


def _waveform(name: str, trace: Any, records: list[tuple[int, int]]) -> Waveform:
    stated, start = trace[0].samprate, trace.earliest
    if any(abs(segment.samprate / stated - 1) > 1e-4 for segment in trace):
        raise InputError(f"The rate of {name} changes within the file; split it there.")
    fs = _stamped_rate(records, stated)
    notes = (f"The header says {stated:g} Hz, but the records' stamps show {fs:.7g} Hz; took that.",) * (fs != stated)
    pieces = [(round((segment.starttime - start) * 1e-9 * fs), np.array(segment.np_datasamples)) for segment in trace]
    code = _instrument(name)
    quantity = _INSTRUMENTS.get(code, "other" if code and code in "ACEFIJMOQRTUVW" else "")
    return Waveform(Label(name, stated=quantity), joined(pieces), fs, np.datetime64(start, "ns"), notes=notes)


def _stamped_rate(records: list[tuple[int, int]], stated: float) -> float:
    """From each record's start and count, if most follow on at a rate that adds up to over half a sample's drift."""
    starts, counts = np.array(sorted(set(records))).T
    seconds, counts = np.diff(starts) * 1e-9, counts[:-1]
    near = np.abs(seconds * stated - counts) < _FURTHEST_RATE * counts
    if near.sum() < 3:
        return stated
    following = np.abs(seconds * np.median(counts[near] / seconds[near]) - counts) < 0.5
    if following.mean() < 0.5 or abs(seconds[following].sum() * stated - counts[following].sum()) < 0.5:
        return stated
    return FoundRate(counts[following].sum() / seconds[following].sum())
