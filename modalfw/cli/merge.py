"""`modalfw merge`: roving setups in, one result out."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from modalfw.base.errors import InputError
from modalfw.cli import options as shared
from modalfw.cli.briefs import headline, mode_lines
from modalfw.cli.output import finish, say, warn
from modalfw.cli.results import Exports, Report
from modalfw.report.outputs import output_kinds, write_outputs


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
) -> None:
    """Join roving setups through the sensors that they share."""
    from modalfw.base.atomic_files import make_folder
    from modalfw.base.threads import limited_threads, threads_for
    from modalfw.cli.inputs import Inputs
    from modalfw.cli.series import is_stored, with_results
    from modalfw.data.result import Result
    from modalfw.fleet.brief import Brief
    from modalfw.studies import merging

    options, outputs, target = shared.plugin_options(option), output_kinds(report, export), out / "merged.json"
    inputs = Inputs(with_results(paths, target), fs, geometry, options, channels, ground)
    if target.exists() and not _is_merged(target):
        raise InputError(f"{target} was not written by merge; move it, or choose another --out.")
    given = {path.resolve() for path in (*paths, geometry) if path}
    if target.resolve() in given:
        raise InputError(f"{target} is an input, and would be replaced; choose another --out.")
    files = [file for file in inputs.files if not (geometry and file.resolve() == geometry.resolve())]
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

    def identified(file: Path) -> Result:
        if is_stored(file):
            return Result.load(file)
        record = inputs.read(file)
        with limited_threads(threads or threads_for(record.acceleration.size)):
            return replace(engine.identify(record), record=None)

    setups = []
    for file in files:
        try:
            setups.append(identified(file))
        except Exception as error:  # whatever one record does, the rest go on
            inputs.fail(file, error)
    if len(setups) < 2:
        finish(0, len(inputs.failed))
    with limited_threads(threads or 1):
        result = merging.merge(setups, geometry=inputs.reading.arguments["geometry"], engine=engine)
        lost = tuple(f"{path.name} could not be used, and is left out." for path in sorted(inputs.failed))
        result = replace(result, warnings=lost + result.warnings)
        result.save(target)
        brief, sensors = Brief.of(result.to_dict()), result.extra["sensors"]
        references = sum(sensor["reference"] for sensor in sensors)
        subject = f"{len(setups)} setups, {len(sensors)} sensors, {references} shared"
        say(f"{subject}: {headline(brief)} -> {target}", *mode_lines(brief))
        for warning in result.warnings:
            warn(warning)
        say(*(f"  also wrote {path}" for path in write_outputs(result, target, outputs)))
    finish(len(setups), len(inputs.failed))


def _is_merged(path: Path) -> bool:
    from modalfw.data.result import Result

    try:
        return "setups" in Result.load(path).extra
    except InputError:
        return False
