"""`modalfw identify`: records in, one result each out."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.cli import options as shared
from modalfw.cli.output import counted, figure, finish, say, table, warn
from modalfw.cli.results import Exports, Report
from modalfw.outputs import output_kinds, write_outputs

if TYPE_CHECKING:
    from modalfw.result import Result


def identify(
    paths: shared.InputPaths,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results, NAME.json for each record.")],
    geometry: shared.GeometryFile = None,
    fs: shared.Rate = None,
    band: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LO HI", help="Keep the modes between these Hz.")
    ] = None,
    imputer: shared.ImputerName = None,
    decomposer: shared.DecomposerName = None,
    estimator: shared.EstimatorName = None,
    shape_encoder: shared.ShapeEncoderName = None,
    model: shared.ModelFolder = None,
    device: shared.Device = "cpu",
    option: shared.PluginOptions = None,
    responses: Annotated[bool, typer.Option("--responses", help="Also write each mode's response in time.")] = False,
    report: Report = False,
    export: Exports = None,
    threads: shared.Threads = None,
) -> None:
    """Find the modes in each record."""
    from modalfw.cli.inputs import Inputs
    from modalfw.cli.naming import OutputNames
    from modalfw.cli.threads import limited_threads, threads_for
    from modalfw.files import make_folder

    options, outputs = shared.plugin_options(option), output_kinds(report, export)
    inputs = Inputs(paths, fs, geometry, options)
    if not inputs.files:
        finish(0, len(inputs.failed))
    engine = shared.start_engine(
        options,
        imputer=imputer,
        decomposer=decomposer,
        estimator=estimator,
        shape_encoder=shape_encoder,
        band=band,
        model=model,
        device=device,
    )
    names = OutputNames(make_folder(out), inputs.files, inputs.protected)

    def process(file: Path) -> None:
        record = inputs.read(file)
        with limited_threads(threads or threads_for(record.acceleration.size)):
            result = engine.identify(record)
            result = replace(
                result,
                source={**result.source, "file": names.source(file)},
                warnings=tuple(dict.fromkeys(record.warnings + result.warnings)),
            )
            name = names.claim(file)
            if responses:
                _save_responses(result, names.responses(name))
        result.save(names.result(name))
        _show(result, file, names.result(name))
        with limited_threads(threads or 1):
            say(*(f"  also wrote {path}" for path in write_outputs(result, names.result(name), outputs)))

    done = 0
    for file in inputs.files:
        try:
            process(file)
            done += 1
        except Exception as error:  # whatever one record does, the rest go on
            inputs.fail(file, error)
    if done + len(inputs.failed) > 1:
        failures = f", and {len(inputs.failed)} failed" if inputs.failed else ""
        say(f"Wrote {counted(done, 'result')} to {out}{failures}.")
    finish(done, len(inputs.failed))


def _save_responses(result: "Result", path: Path) -> None:
    import numpy as np

    from modalfw.files import atomic_write

    frequencies = [mode.frequency_hz for mode in result.modes]
    with atomic_write(path) as file:
        np.savez(file, responses=result.responses(), fs=result.source["fs"], frequency_hz=frequencies)


def _show(result: "Result", file: Path, written: Path) -> None:
    lines = [f"{file}: {counted(len(result.modes), 'mode') if result.modes else 'no modes found'} -> {written}"]
    if result.modes:
        headings = ["mode", "frequency Hz", "std", "damping %", "std", "S/N dB", "collinearity"]
        rows = [
            [
                str(number),
                figure(mode.frequency_hz, "#.5g"),
                figure(mode.frequency_std_hz, ".2g"),
                figure(mode.damping_ratio, ".2f", 100),
                figure(mode.damping_std, ".2g", 100),
                figure(mode.signal_to_noise_db, ".0f"),
                figure(mode.phase_collinearity, ".2f"),
            ]
            for number, mode in enumerate(result.modes, 1)
        ]
        lines += table(headings, rows)
    if result.harmonics_hz:
        lines.append(f"  harmonics: {', '.join(f'{frequency:.5g}' for frequency in result.harmonics_hz)} Hz")
    say(*lines)
    for warning in result.warnings:
        warn(f"{file}: {warning}")
