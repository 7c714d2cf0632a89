"""`modalfw track`: a series of records in, each mode's trend and the alerts out."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.base.errors import InputError
from modalfw.cli import options as shared
from modalfw.cli.output import complain, counted, figure, finish, say, table, warn

if TYPE_CHECKING:
    from collections.abc import Iterator

    from modalfw.data.record import Record
    from modalfw.io.read import Reading
    from modalfw.studies.tracking import Tracking
    from modalfw.studies.tracking.observation import Observation
    from modalfw.studies.tracking.updating import Item

_REPORT = "tracks.html"
_SHOWN = 12  # runs of alerts, and kinds of warning


def track(
    paths: Annotated[
        list[Path], typer.Argument(metavar="INPUT", help="Records or their results, or folders.", readable=False)
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run's folder. A run that is there is continued.")],
    window: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Cut each file into records of this length.")
    ] = None,
    baseline: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The first N records are healthy. Default: a third.")
    ] = None,
    temperature: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The temperature's column, if its heading does not say so.")
    ] = None,
    geometry: shared.GeometryFile = None,
    fs: shared.Rate = None,
    channels: shared.Channels = None,
    ground: shared.Ground = None,
    band: shared.Band = None,
    cleaner: shared.CleanerName = None,
    decomposer: shared.DecomposerName = None,
    estimator: shared.EstimatorName = None,
    model: shared.ModelFolder = None,
    device: shared.Device = "cpu",
    option: shared.PluginOptions = None,
    report: Annotated[bool, typer.Option(help=f"Write {_REPORT}, which plots the trends.")] = True,
    threads: shared.Threads = None,
) -> None:
    """Follow each mode through a series of records, and raise alerts."""
    from modalfw.base.atomic_files import make_folder
    from modalfw.base.threads import limited_threads, threads_for
    from modalfw.cli.inputs import Inputs
    from modalfw.cli.progress import progress_bars
    from modalfw.cli.series import in_series_order, is_stored, with_results
    from modalfw.data.result import Result
    from modalfw.io.windows import checked_window, cut_file
    from modalfw.studies.tracking.run import analysis_settings
    from modalfw.studies.tracking.updating import Update

    if window is not None:
        checked_window(window)
    options, paths = shared.plugin_options(option), with_results(paths)
    inputs = Inputs(paths, fs, geometry, options, channels, ground)
    files = in_series_order(_without_outputs(inputs.files, out), paths)
    if not files:
        finish(0, len(inputs.failed) or 1)
    engine = shared.start_engine(
        options,
        cleaner=cleaner,
        decomposer=decomposer,
        estimator=estimator,
        shape_encoder="none",
        band=band,
        model=model,
        device=device,
    )
    settings = {} if all(map(is_stored, files)) else analysis_settings(engine.produced_by) | {"window": window}
    reading = repr((fs, channels, temperature, geometry and geometry.name, options) + ((ground,) if ground else ()))
    update = Update(make_folder(out), files, baseline, settings, reading)
    read = partial(_read_with_temperature, inputs.reading, temperature) if temperature else inputs.read

    def items(file: Path) -> "Iterator[Item]":
        if is_stored(file) and window:
            raise InputError("A stored result holds no signals, so --window cannot cut it.")
        if window:
            yield from cut_file(file, window, read)
        else:
            yield Result.load(file) if is_stored(file) else read(file)

    def identify(record: "Record") -> Result:
        with limited_threads(threads or threads_for(record.acceleration.size)):
            result = engine.identify(record)
        progress.update(bar, note=counted(len(update.added) + 1, "new record"))
        return result

    def fail(file: Path, error: Exception) -> None:
        inputs.failed.add(file)
        complain(error, file)

    with progress_bars() as progress:
        bar = progress.add_task("Files", total=len(files), note="")
        try:
            for file in files:
                try:
                    if not update.is_current(file):
                        update.take(file, items(file), identify, partial(fail, file))
                except Exception as error:  # whatever one record does, the rest go on
                    fail(file, error)
                progress.advance(bar)
        except KeyboardInterrupt:
            update.checkpoint()
            raise
    run = update.run()
    if not run.observations or (not update.added and inputs.failed >= set(files) and not window):
        finish(0, len(inputs.failed))
    with limited_threads(threads or 1):
        run.save(out)
        if report:
            run.report(out / _REPORT)
    _show(run, update.added, out)
    finish(len(run.observations), len(inputs.failed))


def _read_with_temperature(reading: "Reading", column: str, file: Path) -> "Record":
    """The column is read as if it were the only channel, and is left out of the record's channels."""
    import numpy as np

    from modalfw.base.units import in_celsius
    from modalfw.io.file_errors import about

    bare = reading.arguments | {"geometry": None}
    readings = replace(reading, arguments=bare | {"channels": [column]}).read(file)
    record = replace(reading, arguments=bare).read(file)
    units = readings.units or [""] * len(readings.channel_names)
    degrees = np.array(list(map(in_celsius, readings.acceleration.T, units)))
    with about(file):
        record = record.pick([name for name in record.channel_names if name not in readings.channel_names])
        record, drawing = record.replace(temperature=degrees), reading.arguments["geometry"]
        return drawing.put_on(record) if drawing else record


def _without_outputs(files: list[Path], out: Path) -> list[Path]:
    """A run's own files are no records, and no other file is ever replaced."""
    from modalfw.cli.series import starts_with
    from modalfw.studies.tracking.run import ALERTS, STATE, TRACKS

    outputs = [out / name for name in (STATE, TRACKS, ALERTS, _REPORT)]
    if not starts_with(out / STATE, "run_format") and (taken := [path for path in outputs if path.exists()]):
        raise InputError(f"{taken[0]} is not part of a monitoring run; move it, or choose another --out.")
    own = {path.resolve() for path in outputs}
    return [file for file in files if file.resolve() not in own]


def _show(run: "Tracking", added: "list[Observation]", out: Path) -> None:
    import numpy as np

    from modalfw.studies.tracking.trends import episodes

    heading = f"{counted(len(run.records), 'record')} ({len(added)} new), with a baseline of {run.baseline}"
    say(f"{heading}{' and temperature taken out' * run.analysis.uses_temperature} -> {out}")
    rows = []
    for trend in run.trends:
        if trend.watched:
            changes = trend.change_percent[np.isfinite(trend.frequency_hz)]
            figures = figure(trend.baseline_hz, "#.5g"), len(changes), figure(changes[-1], "+.2f"), trend.alert.sum()
            rows.append([str(cell) for cell in (trend.mode, *figures)])
    if rows:
        say(*table(["mode", "baseline Hz", "found in", "last change %", "alerts"], rows))
    runs = episodes(run.alerts)
    say(f"{counted(len(run.alerts), 'alert')}{':' if runs else '.'}" if runs else "No alerts.")
    for first, *later in runs[-_SHOWN:]:
        last = later[-1] if later else first
        say(f"  {first.record}{f' to {last.record}' * bool(later)}: {last.message}")
    if len(runs) > _SHOWN:
        say("  The earlier ones are in alerts.json.")

    affected: dict[str, list[str]] = {}
    for observation in added:
        for warning in observation.warnings:
            affected.setdefault(warning, []).append(observation.name)
    for warning, (name, *others) in list(affected.items())[:_SHOWN]:
        warn(f"{name}{f' and {len(others)} more' * bool(others)}: {warning}")
    if len(affected) > _SHOWN:
        warn(f"{len(affected) - _SHOWN} more warnings about records are in tracking.json.")
    for warning in run.warnings:
        warn(warning)
