"""`modalfw track`: a series of records in, each mode's trend and the alerts out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.cli import options as shared
from modalfw.cli.output import complain, counted, figure, finish, say, table, warn

if TYPE_CHECKING:
    from modalfw.studies.tracking import Tracking
    from modalfw.studies.tracking.updating import Update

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
    report: Annotated[bool, typer.Option(help="Write tracks.html, which plots the trends.")] = True,
    threads: shared.Threads = None,
) -> None:
    """Follow each mode through a series of records, and raise alerts."""
    from modalfw.cli.inputs import Inputs
    from modalfw.cli.progress import progress_bars
    from modalfw.cli.series import in_series_order, with_results
    from modalfw.io.windows import checked_window
    from modalfw.studies.tracking.file_source import FileSource
    from modalfw.studies.tracking.folder import FILES, locked
    from modalfw.studies.tracking.updating import Update

    if window is not None:
        checked_window(window)
    options, paths = shared.plugin_options(option), with_results(paths)
    inputs = Inputs(paths, fs, geometry, options, channels, ground)
    own = {(out / name).resolve() for name in FILES}
    files = in_series_order([file for file in inputs.files if file.resolve() not in own], paths)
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
    source = FileSource(engine, inputs.reading, window, temperature, threads)

    def fail(file: Path, error: Exception) -> None:
        inputs.failed.add(file)
        complain(error, file)

    with locked(out, lambda: say(f"Waiting for another process that is changing {out}.", aside=True)):
        update = Update(out, files, source, baseline, report, fail)
        with progress_bars() as progress:
            bar = progress.add_task("Files", total=len(files), note="")
            update.take_all(lambda done: progress.update(bar, advance=done, note=f"{len(update.added)} new"))
        run = update.save()
    if run:
        _show(run, update, out)
    finish(len(run.observations) if run else 0, len(inputs.failed))


def _show(run: "Tracking", update: "Update", out: Path) -> None:
    import numpy as np

    from modalfw.studies.tracking.trends import episodes

    heading = f"{counted(len(run.records), 'record')} ({len(update.added)} new), with a baseline of {run.baseline}"
    say(f"{heading}{' and temperature taken out' * run.analysis.uses_temperature} -> {out}")
    if update.upgraded:
        say(f"Identified {counted(update.upgraded, 'record')} of another version of modalfw again.")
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
    for observation in update.added:
        for warning in observation.warnings:
            affected.setdefault(warning, []).append(observation.name)
    for warning, (name, *others) in list(affected.items())[:_SHOWN]:
        warn(f"{name}{f' and {len(others)} more' * bool(others)}: {warning}")
    if len(affected) > _SHOWN:
        warn(f"{len(affected) - _SHOWN} more warnings about records are in tracking.json.")
    if rewrites := update.undated_rewrites:
        warn(
            f"{rewrites[0]}{f' and {len(rewrites) - 1} more' * bool(rewrites[1:])}: a changed record without a start "
            "time replaces the earlier one, which stays in tracking.json. Give each new measurement a time, or a name."
        )
    for warning in run.warnings:
        warn(warning)
