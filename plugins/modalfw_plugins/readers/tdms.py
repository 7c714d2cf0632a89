"""National Instruments' TDMS files."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsChannel, TdmsFile

from modalfw import InputError
from modalfw.io import check_size, parsed_as
from modalfw.tables import SECONDS, Label, Waveform, plain, waveform_arguments
from modalfw_plugins.readers.base import PickingReader
from modalfw_plugins.readers.variables import stated_rate

_NO_DATE = np.datetime64("1905")  # relative times count from 1904


class TdmsReader(PickingReader):
    def read(self, path: Path) -> dict[str, Any]:
        # Given an open file, npTDMS does not trust an index file beside it, which may be stale.
        with parsed_as("a TDMS file"), path.open("rb") as stream:
            check_size(sum(map(len, _channels(TdmsFile.read_metadata(stream)))))
            stream.seek(0)
            file = TdmsFile.read(stream)
            channels = _channels(file)
            repeated = max(Counter(channel.name for channel in channels).values(), default=0) > 1
            waveforms = [_waveform(file, channel, repeated) for channel in channels]
            cut_short = file.file_status.incomplete_final_segment
        notes = ["The file is cut short; its last samples are missing."] if cut_short else []
        if repeated and self.wanted is None and any(one.start is None for one in waveforms):
            notes.append("Took its groups for one recording; if they are several, pick one with --channels 'GROUP/*'.")
        return waveform_arguments(waveforms, self.wanted, warnings=notes)


def _channels(file: TdmsFile) -> list[TdmsChannel]:
    return [channel for group in file.groups() for channel in group.channels() if len(channel)]


def _waveform(file: TdmsFile, channel: TdmsChannel, with_group: bool) -> Waveform:
    own = channel.properties
    name = f"{channel.group_name}/{channel.name}" if with_group else channel.name
    label = Label.parse(name, str(own.get("unit_string") or own.get("NI_UnitDescription") or ""))
    step_unit = str(own.get("wf_xunit_string") or "s")
    if plain(step_unit) not in SECONDS:
        raise InputError(f"The channel {name!r} runs over {step_unit}, so it is no time history.")
    seconds = SECONDS[plain(step_unit)]
    facts = {**file.properties, **file[channel.group_name].properties, **own}
    step = facts.pop("wf_increment", None)
    start = own.get("wf_start_time")
    start = start if isinstance(start, np.datetime64) and start > _NO_DATE else None
    # LabVIEW writes a step of 1 for an array that has no timing.
    timed = step and (step != 1 or start is not None)
    fs = stated_rate({"dt": step * seconds}) if timed else stated_rate(facts)
    return Waveform(label, np.asarray(channel[:]), fs, start, float(own.get("wf_start_offset", 0)) * seconds)
