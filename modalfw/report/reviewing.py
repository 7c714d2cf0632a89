"""What a report says of a result's review, and what its ticks need to write the command for another."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from modalfw.base.errors import InputError
from modalfw.data.result import Result
from modalfw.pipeline.review import Item, droppable, pick
from modalfw.report.replacing import files_of


def sittings(result: Result) -> list[dict[str, Any]]:
    """The choices, with those of one day and one note together."""
    groups = groupby(result.review, lambda choice: (choice["time"][:10], choice["note"]))
    return [{"note": note, "choices": list(choices)} for (_, note), choices in groups]


def ticks(result: Result) -> dict[str, list[str | None]]:
    """For each mode and candidate, what follows `--drop` or `--accept`; None where that would be refused."""
    merged = "setups" in result.extra
    return {
        "drop": [_named(mode, droppable(result)) for mode in result.modes],
        "accept": [_named(one, result.rejected) if one.mode or not merged else None for one in result.rejected],
    }


def command_data(result: Result, stored: str | None, has_signals: bool) -> dict[str, Any]:
    """For `review.js`. `stored` leads from the page to the result, if that is not NAME.json beside NAME.html."""
    has_file = bool(files_of(result.source))
    return {
        "stored": stored,
        "needs_record": not has_file,
        "needs_model": bool(result.produced_by.get("settings", {}).get("model")),
        "no_signals": has_file and not has_signals,
    }


def _named(item: Item, among: Sequence[Item]) -> str | None:
    """Its frequency, to as many figures as tell it from the rest."""
    for figures in range(5, 18):
        with suppress(InputError):
            if pick(float(text := f"{item.frequency_hz:.{figures}g}"), among, "") is item:
                return text
    return None
