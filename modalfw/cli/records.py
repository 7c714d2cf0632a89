"""The files that a stored result names: finding them again, and naming them from another folder."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from modalfw.base.errors import InputError
from modalfw.cli import options as shared
from modalfw.cli.output import warn
from modalfw.report.replacing import as_source, files_of, relative

if TYPE_CHECKING:
    from modalfw.data.result import Result


def record_files(result: "Result", stored: Path, given: Path | None) -> list[Path]:
    named = [Path(os.path.normpath(stored.resolve().parent / name)) for name in files_of(result.source)]
    if given and named[1:]:
        return [given / file.relative_to(os.path.commonpath(named)) for file in named]
    return [given] if given else named


def with_record(result: "Result", stored: Path, given: Path | None, option: list[str] | None) -> "Result":
    """The result with its record read again, if it names one."""
    from modalfw.io.read import read_again, reader_suffix

    if not (files := record_files(result, stored, given)):
        return result
    if not given and (gone := [file for file in files if not file.exists()]):
        raise InputError(f"The record {gone[0]} is gone; name it with --record, or report with --no-signals.")
    options = result.source.get("reader_options", {}) | shared.plugin_options(option)
    record = read_again(files, result.source, options.get(reader_suffix(files[0]) or ""))
    return replace(result, record=result.own_record(record))


def with_record_if_there(result: "Result", stored: Path, option: list[str] | None) -> "Result":
    try:
        return with_record(result, stored, None, option)
    except InputError:
        warn(f"The record of {stored} is gone or has changed, so its report shows no signals.")
        return result


def moved(result: "Result", stored: Path, out: Path, given: Path | None) -> "Result":
    """The result in the file `stored`, as it must read in the folder `out`."""
    home, extra = stored.resolve().parent, dict(result.extra)
    if "setups" in extra:
        extra["setups"] = [
            setup
            | as_source([relative(home / file, out) for file in files_of(setup)])
            | ({"result": relative(home / setup["result"], out)} if "result" in setup else {})
            for setup in extra["setups"]
        ]
    named = as_source([relative(file, out) for file in record_files(result, stored, given)])
    return replace(result, source={**result.source, **named}, extra=extra)
