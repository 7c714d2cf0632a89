"""The inputs of `merge` and `track`: records, or the results that `identify` stored."""

from pathlib import Path

from modalfw.data.names import natural_key
from modalfw.fleet.summary import is_summary
from modalfw.io.read import reader_suffix
from modalfw.report.replacing import is_own
from modalfw.studies.measurements import is_stored


def with_results(paths: list[Path], own: Path | None = None) -> list[Path]:
    """The paths, with each folder that holds more results than records replaced by those results, other than `own`."""
    listed = []
    for path in paths:
        files = in_natural_order(list(path.glob("[!.]*"))) if path.is_dir() else []
        results = [file for file in files if is_stored(file) and is_own(file, "result")]
        results = [file for file in results if own is None or file.resolve() != own.resolve()]
        records = [file for file in files if reader_suffix(file) and not is_summary(file)]
        listed += results if len(results) > len(records) else [path]
    return listed


def in_natural_order(paths: list[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: natural_key(str(path)))


def in_series_order(files: list[Path], paths: list[Path]) -> list[Path]:
    """As the `paths` were given, and by name within a folder. A shell's `1 10 2` is put right."""
    if [str(path) for path in paths] == sorted(map(str, paths)):
        paths = in_natural_order(paths)
    places = {path: place for place, path in reversed(list(enumerate(paths)))}
    return sorted(in_natural_order(files), key=lambda file: places.get(file, places.get(file.parent, len(paths))))
