"""The figures as Markdown."""

from collections.abc import Iterable, Sequence
from math import inf, isfinite

from .scoring import Figures
from .targets import Target
from .verdicts import Band

TOOLS = {"modalfw": "**modalfw**", "pyoma2": "pyOMA2", "koma": "KOMA"}
COLUMNS = {
    "found_pct": ("Found %", ".1f"),
    "right_pct": ("Right %", ".1f"),
    "right_signed_pct": ("Of those, without doubts %", ".1f"),
    "wrong_signed_per_record": ("Wrong without doubts, a record", ".3f"),
    "wrong_doubted_per_record": ("Wrong with doubts, a record", ".2f"),
    "spurious_per_record": ("Spurious a record", ".2f"),
    "frequency_error_pct": ("Frequency error %", "#.3g"),
    "damping_error_pct": ("Damping error %", "#.3g"),
    "shape_error": ("1 - MAC", ".5f"),
    "frequency_coverage_pct": ("Frequency covered %", ".0f"),
    "damping_coverage_pct": ("Damping covered %", ".0f"),
    "damaged_flagged_pct": ("Damaged flagged %", ".0f"),
    "healthy_flagged_pct": ("Healthy flagged %", ".0f"),
    "damage_located_pct": ("Damage located %", ".0f"),
    "cpu_ms": ("CPU ms a record", ".0f"),
}
TITLES = {figure: title for figure, (title, _) in COLUMNS.items()} | {
    "recurring": "Modes without doubts that recur",
    "recurring_pct": "Share that recur %",
    "frequency_agrees_pct": "Frequency intervals agree %",
    "damping_agrees_pct": "Damping intervals agree %",
    "no_result": "Records without a result",
    "undoubted_true_pct": "Modes without doubts that are true %",
    "true_undoubted_pct": "True modes without doubts %",
}


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |" for cells in (titles, *rows))
    return "\n".join([head, "|---" * len(titles) + "|", *body])


def cell(value: float | None, style: str) -> str:
    """A median error is infinite where half the modes were missed, and shows as a dash."""
    return "" if value is None else format(value, style) if isfinite(value) else "-"


def family_table(families: dict[str, dict[str, Figures]]) -> str:
    """From each family's figures by tool."""
    rows = [(family, TOOLS[tool], figures) for family, tools in families.items() for tool, figures in tools.items()]
    shown = [figure for figure in COLUMNS if any(figure in figures for *_, figures in rows)]
    return table(
        ["Family", "Tool", *(TITLES[figure] for figure in shown)],
        ([*names, *(cell(figures.get(figure), COLUMNS[figure][1]) for figure in shown)] for *names, figures in rows),
    )


def figure_table(figures: Figures) -> str:
    return table([TITLES[figure] for figure in figures], [[f"{value:.1f}" for value in figures.values()]])


def calibration_table(bands: list[Band]) -> str:
    return table(
        ["Confidence", "Modes", "Mean confidence %", "True %"],
        ([f"{b.low} to {b.high}", str(b.modes), f"{b.confidence_pct:.1f}", f"{b.true_pct:.1f}"] for b in bands),
    )


def missed_table(misses: list[tuple[str, Target, Figures]]) -> str:
    def wanted(target: Target) -> str:
        bounds = ("at least", target.least), ("at most", target.most)
        return ", ".join(f"{words} {bound:.3g}" for words, bound in bounds if abs(bound) < inf)

    return table(
        ["Family", "Figure", "Measured", "Target"],
        ([name, TITLES[t.figure], cell(figures.get(t.figure), ".4g"), wanted(t)] for name, t, figures in misses),
    )
