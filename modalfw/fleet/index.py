"""`index.html`: every record of a fleet, with those that need attention first, and links to their reports."""

import csv
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from html import unescape
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from modalfw.base.atomic_files import make_folder
from modalfw.base.errors import InputError, cause_of
from modalfw.data.names import natural_key
from modalfw.data.result import PathLike, Result
from modalfw.fleet.attention import Entry, State
from modalfw.fleet.brief import Brief
from modalfw.fleet.summary import is_summary
from modalfw.report.chart import BLUE, ORANGE, Axis, Chart, Points
from modalfw.report.outputs import Outputs, Place, free_place, result_bytes
from modalfw.report.page import link, write_page
from modalfw.report.replacing import Origin, Protected, free_path, is_own

_MOST_POINTS, _MOST_NOTES = 10_000, 1500  # in the chart, which keep the page small
_STATES = {
    State.UNUSUAL: "unusual",
    State.FAILED: "failed",
    State.NO_MODES: "with no modes",
    State.ALL_IN_DOUBT: "with every mode in doubt",
    State.REMARKED: "worth a look",
    State.PLAIN: "with nothing to note",
}


def write_index(results: PathLike | Iterable[Result | PathLike], folder: PathLike | None = None) -> Path:
    """Write the overview of results to `folder`/index.html, and return its path.

    `results` is a folder of stored results, which is then the default `folder`, or any mix of folders, files and
    `Result`s. A stored result is linked where it lies. A `Result` is first saved in `folder`, with its report.
    """
    if isinstance(results, str | os.PathLike):
        folder, results = results if folder is None and Path(results).is_dir() else folder, [results]
    if folder is None or isinstance(results, Result):
        raise InputError("Give write_index one folder of results, or a list of results and a folder for the page.")
    out, entries, taken = make_folder(folder), [], set[str]()
    for item in results:
        if isinstance(item, Result):
            entries.append(_saved(item, out, taken))
        elif Path(item).is_dir():
            entries += folder_entries(Path(item), out)
        else:
            entries.append(stored_entry(Path(item), Place(Path(item).parent, Path(item).stem), out))
    if not entries:
        raise InputError("There is no result to list.")
    return save_index(entries, out)


def save_index(entries: Sequence[Entry], out: Path, protected: Protected = ()) -> Path:
    """Replaces an earlier overview, but no other file."""
    ranked = sorted(entries, key=lambda entry: (entry.state, -entry.weight))
    groups = [
        ("attention", "Need attention", [entry for entry in ranked if entry.state.needs_attention]),
        ("remarks", "Worth a look", [entry for entry in ranked if entry.state == State.REMARKED]),
        ("plain", "Nothing to note", [entry for entry in ranked if entry.state == State.PLAIN]),
    ]
    path = free_path(out / "index.html", lambda path: is_own(path, "index"), protected)
    write_page(
        path,
        "index.html",
        count=len(entries),
        facts=[f"{count:,} {_STATES[state]}" for state, count in Counter(entry.state for entry in ranked).items()],
        groups=[{"anchor": anchor, "heading": heading, "entries": own} for anchor, heading, own in groups if own],
        unreported=sum((entry.href or "").endswith(".json") for entry in entries),
        chart=_frequency_chart(entries),
    )
    return path


def best_link(place: Place, stored: Path, out: Path) -> str:
    """From `out` to the report in that place, or else to the `stored` result."""
    report = place.output("report")
    return link(report if is_own(report, "report") else stored, out)


def stored_entry(file: Path, place: Place, out: Path) -> Entry:
    """`place` is where its report would be."""
    try:
        brief = Brief.of(json.loads(file.read_bytes()))
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = cause_of(error) if isinstance(error, OSError) else "it is damaged, or is no result."
        return Entry.of(file.name, None, None, cause)
    return Entry.of(file.stem, best_link(place, file, out), brief)


def folder_entries(folder: Path, out: Path) -> Iterator[Entry]:
    """Its results, and the records that its summary lists as having none."""
    for file in sorted(folder.glob("[!.]*.json"), key=lambda file: natural_key(file.name)):
        if is_own(file, "result"):
            yield stored_entry(file, Place(folder, file.stem), out)
    for summary in filter(is_summary, sorted(folder.glob("summary*.csv"))):
        with summary.open(encoding="utf-8", errors="replace", newline="") as rows, suppress(csv.Error):
            failed = [row for row in csv.DictReader(rows) if not row["result"]]
            yield from (Entry.of(Path(row["record"]).name, None, None, row["message"]) for row in failed)


def indexes_in(folder: Path) -> dict[Path, set[str]]:
    """Each overview there, with the file names of the results that it lists and of the records that failed."""
    found = {}
    for path in (path for path in folder.glob("index*.html") if is_own(path, "index")):
        cells = re.findall(r'<tr><td>(?:<a href="([^"]*)\.\w+">|([^<]*))', path.read_text("utf-8", "replace"))
        found[path] = {
            f"{unquote(href, errors='surrogateescape')}.json" if href else unescape(name) for href, name in cells
        }
    return found


def _saved(result: Result, out: Path, taken: set[str]) -> Entry:
    stored = result.to_dict()
    place = free_place(out, result.source["name"], Origin.of(stored), taken)
    outputs = Outputs({})
    if result.record or not _is_reported(stored, place):  # a loaded result must not take the signals out of its report
        outputs = Outputs.of(result, ["report"], place.present(), place.result)
        place.store(result_bytes(stored), outputs)
    return Entry.of(place.name, best_link(place, place.result, out), Brief.of(stored), outputs.error)


def _is_reported(stored: dict[str, Any], place: Place) -> bool:
    with suppress(InputError):
        return "report" in place.present() and Result.load(place.result).to_dict() == stored
    return False


def _frequency_chart(entries: Sequence[Entry]) -> Chart | None:
    step = 1 + (len(entries) - 1) // _MOST_POINTS
    lowest = max(_MOST_POINTS // len(entries), 1)
    points = [
        (number, hz, entry)
        for number, entry in enumerate(entries, 1)
        if number % step == 0 or entry.state.needs_attention
        for hz in entry.frequencies_hz[:lowest]
    ]
    if not points:
        return None
    layers = []
    for needed, colour, label in ((False, BLUE, "Mode"), (True, ORANGE, "Of a record that needs attention")):
        own = [point for point in points if point[2].state.needs_attention == needed]
        noted = own if len(own) <= _MOST_NOTES else []
        x, y = np.reshape([point[:2] for point in own], (-1, 2)).T
        notes = [f"{entry.name}: {hz:.5g} Hz" for _, hz, entry in noted]
        links = [entry.href or "" for _, _, entry in noted]
        layers.append(Points(x, y, colour, label, size=2.6 if len(points) < 2000 else 1.3, notes=notes, links=links))
    low, high = min(hz for _, hz, _ in points), max(hz for _, hz, _ in points)
    named = [(number, entry.name[-20:]) for number, entry in enumerate(entries, 1)] if len(entries) <= 300 else None
    across = Axis("Record", 0.5, len(entries) + 0.5, ticks=named)
    cut = any(len(entry.frequencies_hz) > lowest for entry in entries)
    title = f"The lowest {f'{lowest} modes' if lowest > 1 else 'mode'}" if cut else "The modes"
    title += " of each record" if step == 1 else f" of one record in {step}"
    return Chart(title, across, Axis("Frequency (Hz)", low / 1.05, high * 1.05, log=True), layers, zoom=True)
