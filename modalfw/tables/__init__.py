"""From labelled columns or waveforms to the arguments of `Record`, in the same way for every format."""

from modalfw.base.units import SECONDS, in_one_unit, plain, quantity_of
from modalfw.tables.choice import Wanted, listed
from modalfw.tables.clocks import counts_on
from modalfw.tables.columns import table_arguments
from modalfw.tables.dates import DATE
from modalfw.tables.labels import Label
from modalfw.tables.objects import matrix_arguments, upright
from modalfw.tables.rates import FoundRate
from modalfw.tables.waveforms import Waveform, joined, waveform_arguments

__all__ = [
    "DATE",
    "SECONDS",
    "FoundRate",
    "Label",
    "Wanted",
    "Waveform",
    "counts_on",
    "in_one_unit",
    "joined",
    "listed",
    "matrix_arguments",
    "plain",
    "quantity_of",
    "table_arguments",
    "upright",
    "waveform_arguments",
]
