"""Progress on stderr: bars in a terminal, and a line now and then in a log."""

import sys
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from modalfw.cli.output import say

if TYPE_CHECKING:
    from rich.progress import Progress

_LOG_EVERY_S = 5


def progress_bars() -> "Progress":
    """Its tasks have a field `note`. Outside a terminal it is disabled."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False)
    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[note]}"),
    )
    return bars.Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=4)


class Counter(ExitStack):
    """Counts up to `total` within its block, if it is `shown`."""

    def __init__(self, title: str, total: int, shown: bool = True) -> None:
        super().__init__()
        self._title, self._total, self._shown = title, total, shown
        self._done, self._logged_at = 0, -float("inf")
        self._bars = self.enter_context(progress_bars()) if shown and sys.stderr.isatty() else None
        if self._bars:
            self._bar = self._bars.add_task(title, total=total, note="")

    def advance(self) -> None:
        self._done += 1
        if self._bars:
            self._bars.advance(self._bar)
        elif self._shown and (self._done == self._total or time.monotonic() - self._logged_at >= _LOG_EVERY_S):
            self._logged_at = time.monotonic()
            say(f"{self._title} {self._done}/{self._total}", aside=True)
