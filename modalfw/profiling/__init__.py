"""Where the time goes: in the losses, and in the stages of the pipeline. See docs/profiling.md."""

from modalfw.profiling.losses import LossTiming, Size, compare_losses, parse_dtype, run_losses
from modalfw.profiling.machine import Machine, measure_machine
from modalfw.profiling.stages import StageTiming, time_stages
from modalfw.profiling.trace import chrome_trace

__all__ = [
    "LossTiming",
    "Machine",
    "Size",
    "StageTiming",
    "chrome_trace",
    "compare_losses",
    "measure_machine",
    "parse_dtype",
    "run_losses",
    "time_stages",
]
