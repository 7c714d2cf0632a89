"""Storing one result or its outputs, and saying what was written."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from modalfw.base.errors import InputError
from modalfw.cli.output import say, warn
from modalfw.report.outputs import Outputs, Place, result_bytes
from modalfw.report.replacing import Origin

if TYPE_CHECKING:
    from modalfw.data.result import Result


def store(result: "Result", place: Place, kinds: tuple[str, ...], overwrite: bool) -> Outputs:
    """The outputs that an earlier result left there follow the new one."""
    stored = result.to_dict()
    place.check(Origin.of(stored), overwrite)
    outputs = Outputs.of(result, kinds, place.present(), place.result)
    removed = _remove_indexes(place)
    tell_removed([*removed, *map(place.output, place.store(result_bytes(stored), outputs))])
    return outputs


def store_apart(
    result: "Result", origin: Origin, place: Place, kinds: tuple[str, ...], overwrite: bool, file: Path
) -> Outputs:
    """The outputs of a result that does not lie in that folder, but in `file`."""
    if place.result.exists():
        raise InputError(f"Its output would pass for that of {place.result}; give another --out.")
    place.check(origin, overwrite)
    outputs, old = Outputs.of(result, kinds, (), file, place.folder), place.present()
    digest = hashlib.sha256(result_bytes(result.to_dict())).hexdigest()
    if outputs.contents and place.store_apart(origin, digest, outputs):
        gone = [place.output(kind) for kind in old if not place.output(kind).exists()]
        tell_removed(gone + _remove_indexes(place))
    return outputs


def tell_written(prefix: str, place: Place, outputs: Outputs) -> None:
    say(*(f"{prefix}{place.output(kind)}" for kind in outputs.contents))
    if outputs.error:
        raise InputError(outputs.error)


def tell_removed(paths: list[Path]) -> None:
    if paths:
        warn(f"Removed what no longer held: {', '.join(map(str, paths))}.")


def _remove_indexes(place: Place) -> list[Path]:
    """The overviews that list the result in that place, since it changes."""
    from modalfw.fleet.index import indexes_in

    stale = [path for path, listed in indexes_in(place.folder).items() if place.result.name in listed]
    for path in stale:
        path.unlink()
    return stale
