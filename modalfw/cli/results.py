"""`modalfw report`, `export` and `review`: work on stored results."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.base.errors import InputError
from modalfw.cli import options as shared
from modalfw.cli.output import complain, counted, finish, say, warn
from modalfw.cli.records import moved, with_record, with_record_if_there
from modalfw.cli.storing import store, store_apart, tell_written
from modalfw.report.outputs import EXPORTS, RESPONSES, Outputs, Place, output_kinds, setup_places
from modalfw.report.replacing import Origin, relative

if TYPE_CHECKING:
    from modalfw.data.result import Result

_FORMATS = f"{', '.join(EXPORTS)}; may be repeated."
Report = Annotated[bool, typer.Option("--report", help="Also write NAME.html, which works offline.")]
Exports = Annotated[list[str] | None, typer.Option(metavar="FORMAT", help=f"Also write to DIR/exports: {_FORMATS}")]
_Results = Annotated[list[Path], typer.Argument(metavar="RESULT", help="Stored results, or folders of them.")]
_Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Default: the folder of each result.")]
_RecordFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The result's record, or the folder of joined files, if it has moved."),
]
_Overwrite = Annotated[bool, typer.Option("--overwrite", help="Also replace those of a review, or of another record.")]
_NoSignals = Annotated[bool, typer.Option("--no-signals", help="Report without the record.")]


def report(
    paths: _Results,
    out: _Out = None,
    record: _RecordFile = None,
    no_signals: _NoSignals = False,
    option: shared.PluginOptions = None,
    overwrite: _Overwrite = False,
) -> None:
    """Write the HTML report of stored results, and for several their overview."""
    from modalfw.base.threads import limited_threads
    from modalfw.data.result import Result

    def prepared(result: "Result", path: Path) -> "Result":
        for place in () if out else setup_places(result, path).values():
            if place.result.is_file() and not place.output("report").exists():
                setup = Result.load(place.result)
                setup = setup if no_signals else with_record_if_there(setup, place.result, option)
                place.add(written := Outputs.of(setup, ("report",)))
                tell_written(f"{path} -> ", place, written)
        return result if no_signals else with_record(result, path, record, option)

    with limited_threads(1):
        files, done = _write_each(paths, out, ("report",), overwrite, prepared)
    if done:
        _write_indexes(files, done, out)
    finish(len(done), len(files) - len(done))


def export(
    paths: _Results,
    to: Annotated[list[str], typer.Option(metavar="FORMAT", help=_FORMATS)],
    out: _Out = None,
    overwrite: _Overwrite = False,
) -> None:
    """Write stored results as CSV or UFF 55."""
    files, done = _write_each(paths, out, output_kinds(False, to), overwrite, lambda result, _: result)
    finish(len(done), len(files) - len(done))


def review(
    path: Annotated[Path, typer.Argument(metavar="RESULT", help="A stored result, which stays as it is.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the reviewed result.")],
    drop: Annotated[list[float] | None, typer.Option(metavar="HZ", help="A mode to drop; may be repeated.")] = None,
    accept: Annotated[
        list[float] | None, typer.Option(metavar="HZ", help="A rejected candidate to accept; may be repeated.")
    ] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why, and who decided. It is stored.")] = "",
    report: Report = False,
    export: Exports = None,
    record: _RecordFile = None,
    no_signals: _NoSignals = False,
    option: shared.PluginOptions = None,
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="The weights that made the result, if any.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier review in DIR.")] = False,
) -> None:
    """Drop modes, or accept rejected candidates."""
    from modalfw.base.threads import limited_threads
    from modalfw.data.result import Result
    from modalfw.pipeline.review import engine_of, pick

    kinds, result, place = output_kinds(report, export), Result.load(path), Place(out, path.stem)
    if not drop and not accept:
        raise InputError("Name a mode with --drop HZ, or a rejected candidate with --accept HZ.")
    _check_target(place.result, path, overwrite)
    # Both lists mean the result as it was given, whatever the other changes.
    candidates = dict.fromkeys(pick(hz, result.rejected, "rejected candidate") for hz in accept or ())
    reviewed = result
    for frequency_hz in drop or ():
        reviewed = reviewed.drop(frequency_hz, note)
    estimating = any(candidate.mode is None for candidate in candidates)
    if estimating or (report and not no_signals):
        reviewed = with_record(reviewed, path, record, option)
    elif {"report", RESPONSES} & {*place.present()} and not no_signals:
        with suppress(InputError):  # without it, the earlier outputs are refreshed as far as they can be
            reviewed = with_record(reviewed, path, record, option)
    engine = engine_of(result, model) if estimating and reviewed.record else None
    reviewed = moved(reviewed, path, out, record)
    with limited_threads(1):
        for candidate in candidates:
            reviewed = reviewed.accept(candidate, note, engine=engine)
        written = store(reviewed, place, kinds, overwrite)
        for choice in reviewed.review[len(result.review) :]:
            if not choice.get("same_mode"):
                say(f"{'Dropped' if choice['action'] == 'drop' else 'Accepted'} {choice['frequency_hz']:.5g} Hz.")
        for warning in reviewed.warnings[len(result.warnings) :]:
            warn(warning)
        say(f"{path}: {counted(len(reviewed.modes), 'mode')} -> {place.result}")
        tell_written(f"{path} -> ", place, written)


def _check_target(target: Path, given: Path, overwrite: bool) -> None:
    from modalfw.data.result import Result

    if not target.exists():
        return
    if target.samefile(given):
        raise InputError(f"{given} would be replaced; give another folder as --out.")
    if not Result.load(target).review:
        raise InputError(f"{target} is a result that was never reviewed, so it is kept; give another --out.")
    if not overwrite:
        raise InputError(f"{target} holds an earlier review. Review that file to add to it, or use --overwrite.")


def _write_each(
    paths: list[Path],
    out: Path | None,
    kinds: tuple[str, ...],
    overwrite: bool,
    prepared: Callable[["Result", Path], "Result"],
) -> tuple[list[Path], set[Path]]:
    """Returns the results' files, and those of them that did not fail."""
    from modalfw.data.result import Result

    found = [file for path in paths for file in (sorted(path.glob("[!.]*.json")) if path.is_dir() else [path])]
    files = list({file.resolve(): file for file in found}.values())
    if not files:
        raise InputError(f"{paths[0]} holds no .json file.")
    taken: dict[str, Path] = {}
    done = set()
    for file in files:
        try:
            result = prepared(Result.load(file), file)
            place = Place(out or file.parent, file.stem)
            if (other := taken.setdefault(str(place.folder.resolve() / place.name).casefold(), file)) != file:
                raise InputError(f"Its output would replace that of {other}; leave out --out.")
            origin = Origin.of(result.to_dict(), relative(file.parent, place.folder))
            if place.result.exists() and place.result.samefile(file):
                if "report" in kinds and place.has_reviewed_report():
                    place.check(origin, overwrite)
                place.add(written := Outputs.of(result, kinds, (), file))
            else:
                written = store_apart(result, origin, place, kinds, overwrite, file)
            tell_written(f"{file} -> ", place, written)
            done.add(file)
        except Exception as error:  # whatever one result does, the rest go on
            complain(error, None if str(file) in str(error) else file)
    return files, done


def _write_indexes(files: list[Path], done: set[Path], out: Path | None) -> None:
    """In `out`, of these results; or else in each folder that holds several of them, of all that it holds."""
    from modalfw.cli.briefs import attention_lines
    from modalfw.fleet.index import folder_entries, save_index, stored_entry

    for folder, count in Counter(out or file.parent for file in files).items():
        if count < 2 or not folder.is_dir():
            continue
        if out:
            places = [Place(out if file in done else file.parent, file.stem) for file in files]
            entries = [stored_entry(file, place, out) for file, place in zip(files, places, strict=True)]
        else:
            entries = list(folder_entries(folder, folder))
        if entries:
            say(*attention_lines(entries, save_index(entries, folder)))
