"""A result's few figures, as the terminal shows them."""

from modalfw.cli.output import counted, figure, table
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
    rows = [[str(number), *map(figure, mode, *forms)] for number, mode in enumerate(brief.modes, 1)]
    lines = table(["mode", *headings], rows) if rows else []
    if brief.harmonics_hz:
        lines.append(f"  harmonics: {', '.join(f'{frequency:.5g}' for frequency in brief.harmonics_hz)} Hz")
    return lines
