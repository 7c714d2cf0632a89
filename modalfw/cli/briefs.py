"""A result's few figures, as the terminal shows them."""

from collections.abc import Sequence
from pathlib import Path

from modalfw.cli.output import counted, figure, table
from modalfw.data.mode import range_text
from modalfw.fleet.attention import Entry, State, unseen_text, unusual_text
from modalfw.fleet.brief import Brief
from modalfw.report.tables import rounded_down

_MOST_NAMED = 10  # unusual members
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
    further = {
        "least MAC": [figure(mode.least_mac and rounded_down(mode.least_mac), ".2f") for mode in brief.modes],
        "population mode": [figure(mode.population_mode, ".0f") for mode in brief.modes],
    }
    further = {heading: cells for heading, cells in further.items() if set(cells) != {"-"}}
    rows = [[*row, *cells] for row, *cells in zip(rows, *further.values(), strict=True)]
    lines = [f"  ! {unusual}"] if (unusual := unusual_text(brief)) else []
    lines += [f"  ? mode {number}: {'; '.join(mode.doubts)}" for number, mode in numbered if mode.doubts]
    lines += table(["mode", *headings, *further], rows) if rows else []
    lines += [
        f"  mode {number} varies with {mode.varies_with}: {range_text(*mode.ranges)}"
        for number, mode in numbered
        if mode.ranges
    ]
    if unseen := unseen_text(brief):
        lines.append(f"  {unseen}")
    if brief.harmonics_hz:
        lines.append(f"  harmonics: {', '.join(f'{frequency:.5g}' for frequency in brief.harmonics_hz)} Hz")
    return lines


def attention_lines(entries: Sequence[Entry], index: Path) -> list[str]:
    """The overview, and the most unusual members."""
    count = sum(entry.state.needs_attention for entry in entries)
    needed = f": {counted(count, 'record')} need{'s' * (count == 1)} attention" if count else ""
    unusual = sorted((entry for entry in entries if entry.state == State.UNUSUAL), key=lambda entry: -entry.weight)
    named = [f"  ! {entry.name}: {entry.reasons[0]}" for entry in unusual[:_MOST_NAMED]]
    return [f"The overview is {index}{needed}.", *named]
