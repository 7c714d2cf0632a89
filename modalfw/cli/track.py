"""`modalfw track`: a series of records in, each mode's trend and the alerts out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.cli import options as shared
from modalfw.cli.output import EXPECTED_ERRORS, complain, counted, figure, finish, say, table, warn

if TYPE_CHECKING:
    from modalfw.studies.tracking import Tracking
    from modalfw.studies.tracking.intake.updating import Update

_SHOWN = 12  # alerts, and kinds of warning


def track(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT", help="Records, their results, tables of frequencies, or folders.", readable=False
        ),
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
    covariate: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column whose effect is taken out, such as the wind's.")
    ] = None,
    on_alert: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Run this once for each new alert, with JSON on its input.")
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
    from modalfw.studies.tracking import Tracking
    from modalfw.studies.tracking.delivery import command_receiver, deliver, start_deliveries
    from modalfw.studies.tracking.folder import ALERTS, FILES, check_folder, locked
    from modalfw.studies.tracking.intake.file_source import FileSource
    from modalfw.studies.tracking.intake.updating import Update

    if window is not None:
        checked_window(window)
    options, paths = shared.plugin_options(option), with_results(paths)
    inputs = Inputs(paths, fs, geometry, options, channels, ground)
    own = {(out / name).resolve() for name in FILES}
    files = in_series_order([file for file in inputs.files if file.resolve() not in own], paths)
    receiver = None if on_alert is None else command_receiver(on_alert)

    def undelivered() -> int:
        failures = deliver(out / ALERTS, receiver) if receiver else []
        for alert, cause in failures:
            say(f"Error: --on-alert: {cause}, so the next call gives it this again: {alert.message}", aside=True)
        return len(failures)

    if not files:
        finish(0, undelivered() + (len(inputs.failed) or 1))
    engine = shared.start_engine(
        options,
        cleaner=cleaner,
        decomposer=decomposer,
        estimator=estimator,
        shape_encoder="none",
        band=band,
        model=model,
        device=device,
        lazy=True,
    )

    def fail(file: Path, error: Exception) -> None:
        inputs.failed.add(file)
        complain(error, file)

    try:
        with locked(out, lambda: say(f"Waiting for another process that is changing {out}.", aside=True)):
            check_folder(out, report)
            earlier = Tracking.in_folder(out)
            covariates = earlier.covariates if covariate is None else tuple(dict.fromkeys(filter(None, covariate)))
            source = FileSource(engine, inputs.reading, window, temperature, threads, covariates)
            update = Update(out, earlier, files, source, baseline, fail)
            if receiver:
                start_deliveries(out, lambda: earlier.alerts)
            with progress_bars() as progress:
                bar = progress.add_task("Files", total=len(files), note="")
                update.take_all(lambda done: progress.update(bar, advance=done, note=f"{len(update.added)} new"))
            run = update.save(report)
    except EXPECTED_ERRORS:
        undelivered()
        raise
    if run:
        _show(run, update, out)
    finish(update.is_of_use, len(inputs.failed) + undelivered())


def _show(run: "Tracking", update: "Update", out: Path) -> None:
    import numpy as np

    monitor = run.analysis.monitor
    heading = f"{counted(len(run), 'record')} ({len(update.added)} new), with a baseline of {run.baseline}"
    taken_out = ", ".join(monitor.covariates.names)
    say(f"{heading}{f' and {taken_out} taken out' * bool(taken_out)} -> {out}")
    if update.upgraded:
        say(f"Identified {counted(update.upgraded, 'record')} of another version of modalfw again.")
    rows = []
    for trend in (one for one in run.analysis.trends(monitor.history.thinned()) if one.watched):
        last = next(iter(trend.change_percent[np.isfinite(trend.frequency_hz)][::-1]), None)
        figures = (
            figure(trend.baseline_hz, "#.5g"),
            run.analysis.watched[trend.mode - 1].sightings,
            figure(last, "+.2f"),
            figure(trend.detectable_percent, ".2f"),
        )
        rows.append([str(cell) for cell in (trend.mode, *figures, sum(one.mode == trend.mode for one in run.alerts))])
    if rows:
        say(*table(["mode", "baseline Hz", "found in", "last change %", "can show %", "alerts"], rows))
    alerts = sorted(run.alerts, key=lambda alert: alert.state == "open")
    still_open = sum(alert.state == "open" for alert in alerts)
    say(f"{counted(len(alerts), 'alert')}, {still_open} open:" if alerts else "No alerts.")
    for alert in alerts[-_SHOWN:]:
        until = f" to {alert.last_record}" * (alert.last_record != alert.onset_record)
        say(f"  {alert.state:5}  {alert.onset_record}{until}: {alert.message}")
    if len(alerts) > _SHOWN:
        say("  The others are in alerts.json.")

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
