"""The few figures of a result that the terminal and the summary table show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

FIGURES = (
    "frequency_hz",
    "frequency_std_hz",
    "damping_ratio",
    "damping_std",
    "signal_to_noise_db",
    "phase_collinearity",
)


@dataclass(frozen=True)
class Brief:
    modes: list[list[float | None]]  # the `FIGURES` of each
    harmonics_hz: list[float]
    warnings: list[str]
    start_time: str | None
    temperature: float | None

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Brief":
        modes = [[mode[name] for name in FIGURES] for mode in stored["modes"]]
        source = stored["source"]
        return cls(modes, stored["harmonics_hz"], stored["warnings"], source["start_time"], source["temperature"])
