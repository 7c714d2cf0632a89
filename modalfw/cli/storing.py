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
    outputs = Outputs.of(result, kinds, place.present())
    tell_removed([place.output(kind) for kind in place.store(result_bytes(stored), outputs)])
    return outputs


def store_apart(result: "Result", origin: Origin, place: Place, kinds: tuple[str, ...], overwrite: bool) -> Outputs:
    """The outputs of a result that does not lie in that folder."""
    if place.result.exists():
        raise InputError(f"Its output would pass for that of {place.result}; give another --out.")
    place.check(origin, overwrite)
    outputs, old = Outputs.of(result, kinds), place.present()
    if outputs.contents:
        place.store_apart(origin, hashlib.sha256(result_bytes(result.to_dict())).hexdigest(), outputs)
        tell_removed([place.output(kind) for kind in old if not place.output(kind).exists()])
    return outputs


def tell_written(prefix: str, place: Place, outputs: Outputs) -> None:
    say(*(f"{prefix}{place.output(kind)}" for kind in outputs.contents))
    if outputs.error:
        raise InputError(outputs.error)


def tell_removed(paths: list[Path]) -> None:
    if paths:
        warn(f"Removed what no longer held: {', '.join(map(str, paths))}.")
