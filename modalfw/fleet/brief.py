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
class BriefMode:
    doubts: list[str]
    figures: list[float | None]  # its `FIGURES`
    varies_with: str | None
    ranges: list[float]  # the least and greatest frequency, then damping; empty if it does not vary

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "BriefMode":
        curve = stored.get("variation") or {}
        ranges = [end(curve[name]) for name in ("frequency_hz", "damping_ratio") for end in (min, max) if curve]
        return cls(stored.get("doubts", []), [stored[name] for name in FIGURES], curve.get("against"), ranges)


@dataclass(frozen=True)
class Brief:
    modes: list[BriefMode]
    harmonics_hz: list[float]
    warnings: list[str]
    start_time: str | None
    temperature: float | None

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Brief":
        modes = [BriefMode.of(mode) for mode in stored["modes"]]
        source = stored["source"]
        return cls(modes, stored["harmonics_hz"], stored["warnings"], source["start_time"], source["temperature"])
