"""`modalfw identify`: records in, one result each out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.cli import options as shared
from modalfw.cli.output import finish
from modalfw.cli.results import Exports, Report
from modalfw.errors import InputError
from modalfw.outputs import output_kinds

if TYPE_CHECKING:
    from modalfw.cli.fleet.run import Runner


def identify(
    paths: shared.InputPaths,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results, NAME.json for each record.")],
    geometry: shared.GeometryFile = None,
    fs: shared.Rate = None,
    channels: shared.Channels = None,
    band: shared.Band = None,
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
    workers: Annotated[int | None, typer.Option(min=1, metavar="N", help="Run on N processes of this machine.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    redo: Annotated[bool, typer.Option("--redo", help="Also redo the records whose results still hold.")] = False,
) -> None:
    """Find the modes in each record."""
    from modalfw.cli.fleet.job import RESPONSES, Job
    from modalfw.cli.fleet.run import Run
    from modalfw.cli.inputs import Inputs
    from modalfw.files import make_folder

    options, outputs = shared.plugin_options(option), output_kinds(report, export)
    inputs = Inputs(paths, fs, geometry, options, channels)
    if not inputs.files:
        finish(0, len(inputs.failed))
    runner = _runner(workers, scheduler, len(inputs.files))
    engine = shared.start_engine(
        options,
        imputer=imputer,
        decomposer=decomposer,
        estimator=estimator,
        shape_encoder=shape_encoder,
        band=band,
        model=model,
        device=device,
        lazy=True,
    )
    asked = (*outputs, RESPONSES) if responses else outputs
    run = Run(Job(engine, inputs.reading, threads), inputs, make_folder(out), asked, redo)
    run.complete(runner)
    finish(run.done, len(inputs.failed))


def _runner(workers: int | None, scheduler: str | None, records: int) -> "Runner":
    from modalfw.cli.fleet.run import one_by_one

    if workers is None and scheduler is None:
        return one_by_one
    if workers and scheduler:
        raise InputError("Give --workers to start a cluster, or --scheduler to use one, but not both.")
    if not (workers or scheduler):
        raise InputError("--scheduler takes an address, such as tcp://127.0.0.1:8786.")
    from modalfw.cli.fleet.cluster import OnCluster

    return OnCluster(workers, scheduler, records)
