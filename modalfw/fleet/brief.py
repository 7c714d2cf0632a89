"""The few figures of a result that the terminal, the summary table and the overview show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from modalfw.data.membership import Membership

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
    least_mac: float | None

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "BriefMode":
        curve = stored.get("variation") or {}
        ranges = [end(curve[name]) for name in ("frequency_hz", "damping_ratio") for end in (min, max) if curve]
        figures = [stored[name] for name in FIGURES]
        shown = stored.get("doubts", []), figures, curve.get("against"), ranges
        return cls(*shown, stored.get("population_mode"), stored.get("least_mac"))


@dataclass(frozen=True)
class Brief:
    modes: list[BriefMode]
    harmonics_hz: list[float]
    warnings: list[str]
    start_time: str | None
    temperature: float | None
    population: Membership | None
    reviewed: bool

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Brief":
        modes = [BriefMode.of(mode) for mode in stored["modes"]]
        when = stored["source"]["start_time"], stored["source"]["temperature"]
        standing = Membership.from_dict(stored["population"]) if stored.get("population") else None
        return cls(modes, stored["harmonics_hz"], stored["warnings"], *when, standing, bool(stored.get("review")))
