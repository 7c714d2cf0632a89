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
    population_mode: int | None

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "BriefMode":
        curve = stored.get("variation") or {}
        ranges = [end(curve[name]) for name in ("frequency_hz", "damping_ratio") for end in (min, max) if curve]
        figures = [stored[name] for name in FIGURES]
        return cls(stored.get("doubts", []), figures, curve.get("against"), ranges, stored.get("population_mode"))


@dataclass(frozen=True)
class Brief:
    modes: list[BriefMode]
    harmonics_hz: list[float]
    warnings: list[str]
    start_time: str | None
    temperature: float | None
    population: Mapping[str, Any] | None  # as stored

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Brief":
        modes = [BriefMode.of(mode) for mode in stored["modes"]]
        when = stored["source"]["start_time"], stored["source"]["temperature"]
        return cls(modes, stored["harmonics_hz"], stored["warnings"], *when, stored.get("population"))
