"""WAV files, as sound cards and some analysers write them. The samples stay as they are stored."""

import warnings
from pathlib import Path
from typing import Any

from scipy.io import wavfile

from modalfw.io import check_size, parsed_as
from modalfw.tables import Label, Waveform, waveform_arguments
from modalfw_plugins.readers.base import PickingReader

_BITS_AT = 22  # bytes after the start of the format chunk


class WavReader(PickingReader):
    def read(self, path: Path) -> dict[str, Any]:
        with parsed_as("a WAV file"), path.open("rb") as file, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            head = file.read(1 << 16)
            check_size(8 * path.stat().st_size / max(8, head[head.find(b"fmt ") + _BITS_AT]))
            fs, samples = wavfile.read(path)
        cut_short = any("EOF" in str(warning.message) for warning in caught)
        waveforms = [Waveform(Label(), column, fs) for column in (samples.T if samples.ndim > 1 else [samples])]
        notes = ["The file is cut short; its last samples are missing."] if cut_short else []
        return waveform_arguments(waveforms, self.wanted, warnings=notes)
