"""Scores as Markdown tables, and their places in a page."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scoring import Scores

MEASURES = ("Matched %", "MAC", "Frequency error %", "Damping error %")


@dataclass(frozen=True)
class Row:
    label: str
    scores: Mapping[str, Scores]  # on the training and the unseen records
    epochs: int | None = None
    cpu_minutes: float | None = None


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:]])


def score_table(rows: Sequence[Row]) -> str:
    """Means with their standard errors, a line for each row and set of records."""
    lines = []
    for row in rows:
        run = [row.label, "" if row.epochs is None else str(row.epochs)]
        run.append("" if row.cpu_minutes is None else f"{row.cpu_minutes:.1f}")
        for name, scores in row.scores.items():
            lines.append([*run, name, f"{scores.reported.mean():.1f}", *_cells(scores.means, scores.standard_errors)])
            run = [""] * len(run)
    return markdown(["Method", "Epochs", "CPU min", "Records", "Modes given", *MEASURES], lines)


def seed_table(rows: Sequence[Row]) -> str:
    """The mean over runs that differ only in their seed, and the standard deviation between them."""
    lines = []
    for name in rows[0].scores:
        means = np.array([row.scores[name].means for row in rows])
        lines.append([name, str(len(rows)), str(rows[0].epochs), *_cells(means.mean(0), means.std(0, ddof=1))])
    return markdown(["Records", "Seeds", "Epochs", *MEASURES], lines)


def filled(page: str, tables: Mapping[str, str]) -> str:
    """The page with each table between its marks `<!-- table NAME -->` and `<!-- end -->`."""

    def replaced(found: re.Match[str]) -> str:
        return f"<!-- table {found[1]} -->\n{tables[found[1]]}\n<!-- end -->" if found[1] in tables else found[0]

    return re.sub(r"<!-- table (\S+) -->.*?<!-- end -->", replaced, page, flags=re.DOTALL)


def _cells(means: np.ndarray, spreads: np.ndarray) -> list[str]:
    """To the first digit of the spread, or the second if the first is 1."""
    cells = []
    for mean, spread in zip(means, spreads, strict=True):
        if spread > 1e-9:
            decimals = int(np.clip(-np.floor(np.log10(spread / 2)), 0, 4))
            cells.append(f"{mean:.{decimals}f} ± {spread:.{decimals}f}")
        else:
            cells.append(np.format_float_positional(mean, 3, fractional=False, trim="-") if np.isfinite(mean) else "-")
    return cells
