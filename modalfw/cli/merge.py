"""`modalfw merge`: roving setups in, one result out."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from modalfw.cli import options as shared
from modalfw.cli.output import finish, say, warn
from modalfw.cli.records import record_files, with_record_if_there
from modalfw.cli.results import Exports, Report
from modalfw.cli.setups import Setups
from modalfw.cli.storing import store, tell_written
from modalfw.report.outputs import Place, output_kinds
from modalfw.report.replacing import Origin


def merge(
    paths: Annotated[
        list[Path], typer.Argument(metavar="INPUT", help="Each setup's record or result, or a folder.", readable=False)
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for merged.json.")],
    geometry: Annotated[
        Path | None, typer.Option(metavar="FILE", help="One geometry that places the channels of every setup.")
    ] = None,
    fs: shared.Rate = None,
    channels: shared.Channels = None,
    ground: shared.Ground = None,
    band: shared.Band = None,
    cleaner: shared.CleanerName = None,
    imputer: shared.ImputerName = None,
    decomposer: shared.DecomposerName = None,
    estimator: shared.EstimatorName = None,
    shape_encoder: shared.ShapeEncoderName = None,
    model: shared.ModelFolder = None,
    device: shared.Device = "cpu",
    option: shared.PluginOptions = None,
    report: Report = False,
    export: Exports = None,
    threads: shared.Threads = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a merged.json that is reviewed, or another survey's.")
    ] = False,
) -> None:
    """Join roving setups through the sensors that they share."""
    from modalfw.base.atomic_files import make_folder
    from modalfw.base.threads import limited_threads, threads_for
    from modalfw.cli.briefs import headline, mode_lines
    from modalfw.cli.inputs import Inputs
    from modalfw.cli.series import with_results
    from modalfw.data.result import Result
    from modalfw.fleet.brief import Brief
    from modalfw.fleet.job import reader_marks
    from modalfw.pipeline.input_marks import content_digest
    from modalfw.studies import merging
    from modalfw.studies.measurements import is_stored

    options, outputs, target = shared.plugin_options(option), output_kinds(report, export), out / "merged.json"
    inputs = Inputs(with_results(paths, target), fs, geometry, options, channels, ground)
    place = Place(out, target.stem, inputs.protected)
    place.check(Origin([]), overwrite)  # before any work, as far as it does not depend on the setups
    files: dict[str | Path, Path] = {}
    for file in inputs.files:
        if geometry and file.resolve() == geometry.resolve():
            continue
        if (first := files.setdefault(content_digest(file) or file, file)) != file:
            warn(f"{file} is a copy of {first}, and is left out.")
    if not files:
        finish(0, len(inputs.failed))
    engine = shared.start_engine(
        options,
        cleaner=cleaner,
        imputer=imputer,
        decomposer=decomposer,
        estimator=estimator,
        shape_encoder=shape_encoder,
        band=band,
        model=model,
        device=device,
    )
    make_folder(out)
    reported = "report" in (*outputs, *place.present())
    kept = Setups(out, inputs.protected, reported, overwrite)

    def identified(file: Path) -> Result:
        if is_stored(file):
            result = Result.load(file)
            with limited_threads(threads or 1):
                shown = with_record_if_there(result, file, option) if reported else result
                return kept.add(shown, file, record_files(result, file, None))
        record = inputs.read(file)
        with limited_threads(threads or threads_for(record.acceleration.size)):
            result = engine.identify(record)
            return kept.add(
                replace(result, source={**result.source, **reader_marks(inputs.reading, file)}), file, [file]
            )

    setups = []
    for file in files.values():
        try:
            setups.append(identified(file))
        except Exception as error:  # whatever one record does, the rest go on
            inputs.fail(file, error)
    if len(setups) < 2 and inputs.failed:
        finish(0, len(inputs.failed))
    with limited_threads(threads or 1):
        result = merging.merge(setups, geometry=inputs.reading.arguments["geometry"], engine=engine)
        lost = tuple(f"{path.name} could not be used, and is left out." for path in sorted(inputs.failed))
        result = replace(result, warnings=lost + result.warnings)
        place.check(Origin.of(result.to_dict()), overwrite)
        kept.store()  # first, since the merged report links to those that are there
        written = store(result, place, outputs, overwrite)
        brief, sensors = Brief.of(result.to_dict()), result.extra["sensors"]
        references = sum(sensor["reference"] for sensor in sensors)
        subject = f"{len(setups)} setups, {len(sensors)} sensors, {references} shared"
        say(f"{subject}: {headline(brief)} -> {target}", *mode_lines(brief))
        for warning in result.warnings:
            warn(warning)
        tell_written("  also wrote ", place, written)
    finish(len(setups), len(inputs.failed))
