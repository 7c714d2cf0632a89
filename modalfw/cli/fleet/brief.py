"""The few figures of a result that the terminal and the summary table show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from modalfw.cli.output import counted, figure, table

# By field of a stored mode: its heading in the terminal, its format, and a factor.
FIGURES = {
    "frequency_hz": ("frequency Hz", "#.5g", 1),
    "frequency_std_hz": ("std", ".2g", 1),
    "damping_ratio": ("damping %", ".2f", 100),
    "damping_std": ("std", ".2g", 100),
    "signal_to_noise_db": ("S/N dB", ".0f", 1),
    "phase_collinearity": ("collinearity", ".2f", 1),
}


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

    @property
    def headline(self) -> str:
        return counted(len(self.modes), "mode") if self.modes else "no modes found"

    def lines(self) -> list[str]:
        headings, *forms = zip(*FIGURES.values(), strict=True)
        rows = [[str(number), *map(figure, mode, *forms)] for number, mode in enumerate(self.modes, 1)]
        lines = table(["mode", *headings], rows) if rows else []
        if self.harmonics_hz:
            lines.append(f"  harmonics: {', '.join(f'{frequency:.5g}' for frequency in self.harmonics_hz)} Hz")
        return lines
