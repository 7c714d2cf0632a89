"""A result's few figures, as the terminal shows them."""

from modalfw.cli.output import counted, figure, table
from modalfw.data.mode import range_text
from modalfw.fleet.brief import Brief

# For each of a brief's figures: its heading, its format, and a factor.
_COLUMNS = (
    ("frequency Hz", "#.5g", 1),
    ("std", ".2g", 1),
    ("damping %", ".2f", 100),
    ("std", ".2g", 100),
    ("S/N dB", ".0f", 1),
    ("collinearity", ".2f", 1),
)


def headline(brief: Brief) -> str:
    return counted(len(brief.modes), "mode") if brief.modes else "no modes found"


def mode_lines(brief: Brief) -> list[str]:
    headings, *forms = zip(*_COLUMNS, strict=True)
    numbered = list(enumerate(brief.modes, 1))
    rows = [[f"{'? ' * bool(mode.doubts)}{number}", *map(figure, mode.figures, *forms)] for number, mode in numbered]
    lines = [f"  ? mode {number}: {'; '.join(mode.doubts)}" for number, mode in numbered if mode.doubts]
    lines += table(["mode", *headings], rows) if rows else []
    lines += [
        f"  mode {number} varies with {mode.varies_with}: {range_text(*mode.ranges)}"
        for number, mode in numbered
        if mode.ranges
    ]
    if brief.harmonics_hz:
        lines.append(f"  harmonics: {', '.join(f'{frequency:.5g}' for frequency in brief.harmonics_hz)} Hz")
    return lines
