"""miniSEED, versions 2 and 3."""

from pathlib import Path
from typing import Any

import numpy as np

from modalfw import InputError
from modalfw.io import check_size, parsed_as
from modalfw.tables import Label, Waveform, joined, waveform_arguments
from modalfw_plugins.readers.base import PickingReader

_INSTRUMENTS = dict.fromkeys("HLPN", "") | {"K": "temperature", "D": "load", "S": "load"}  # by the channel's code
_SENSORS = {"N": "accelerometers"} | dict.fromkeys("HLP", "seismometers")


class MiniseedReader(PickingReader):
    def read(self, path: Path) -> dict[str, Any]:
        try:
            import pymseed
        except ImportError:
            raise InputError("Reading miniSEED needs an extra: pip install '.[miniseed]'.") from None
        with parsed_as("a miniSEED file"):
            with pymseed.MS3TraceList(path) as traces:  # only the headers
                check_size(sum(segment.samplecnt for trace in traces for segment in trace))
            with pymseed.MS3TraceList(path, unpack_data=True) as traces:
                timed = [trace for trace in traces if trace[0].samprate > 0 and trace[0].sampletype != "t"]
                waveforms = [_waveform(".".join(pymseed.sourceid2nslc(trace.sourceid)), trace) for trace in timed]
        arguments = waveform_arguments(waveforms, self.wanted)
        if {_SENSORS.get(_instrument(name)) for name in arguments["channel_names"]} >= {*_SENSORS.values()}:
            arguments["warnings"].append(
                "It mixes accelerometers and seismometers, so shapes mix their units; --channels picks one kind."
            )
        return arguments


def _instrument(name: str) -> str:
    return name.rpartition(".")[2][1:2]


def _waveform(name: str, trace: Any) -> Waveform:
    fs, start = trace[0].samprate, trace.earliest
    if any(abs(segment.samprate / fs - 1) > 1e-4 for segment in trace):
        raise InputError(f"The rate of {name} changes within the file; split it there.")
    pieces = [(round((segment.starttime - start) * 1e-9 * fs), np.array(segment.np_datasamples)) for segment in trace]
    code = _instrument(name)
    quantity = _INSTRUMENTS.get(code, "other" if code and code in "ACEFIJMOQRTUVW" else "")
    return Waveform(Label(name, stated=quantity), joined(pieces), fs, np.datetime64(start, "ns"))
