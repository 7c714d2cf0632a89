"""From labelled columns or waveforms to the arguments of `Record`, in the same way for every format."""

from modalfw.tables.columns import table_arguments as table_arguments
from modalfw.tables.labels import Label as Label
from modalfw.tables.waveforms import Waveform as Waveform
from modalfw.tables.waveforms import waveform_arguments as waveform_arguments
