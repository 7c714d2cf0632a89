"""`modalfw identify`: records in, one result each out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.base.errors import InputError
from modalfw.cli import options as shared
from modalfw.cli.output import counted, finish, say, warn
from modalfw.cli.progress import Counter
from modalfw.cli.results import Exports, Report
from modalfw.cli.storing import tell_removed
from modalfw.report.outputs import RESPONSES, output_kinds

if TYPE_CHECKING:
    from modalfw.cli.inputs import Inputs
    from modalfw.fleet.job import Outcome
    from modalfw.fleet.run import Run

_MOST_SHOWN = 10  # records; a larger run shows its progress in place of their tables


def identify(
    paths: shared.InputPaths,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results, NAME.json for each record.")],
    geometry: shared.GeometryFile = None,
    fs: shared.Rate = None,
    channels: shared.Channels = None,
    ground: shared.Ground = None,
    join: Annotated[bool, typer.Option("--join", help="The inputs are channels of one record.")] = False,
    band: shared.Band = None,
    cleaner: shared.CleanerName = None,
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
    workers: shared.Workers = None,
    scheduler: shared.Scheduler = None,
    redo: Annotated[bool, typer.Option("--redo", help="Also redo the records whose results still hold.")] = False,
) -> None:
    """Find the modes in each record."""
    from modalfw.base.atomic_files import make_folder
    from modalfw.cli.inputs import Inputs
    from modalfw.cli.series import in_natural_order
    from modalfw.fleet.job import Job
    from modalfw.fleet.output_names import Input
    from modalfw.fleet.run import Run, one_by_one

    options, outputs = shared.plugin_options(option), output_kinds(report, export)
    inputs = Inputs(paths, fs, geometry, options, channels, ground)
    if not inputs.files or (join and inputs.failed):
        finish(0, len(inputs.failed))
    records = [Input.joined(in_natural_order(inputs.files))] if join else [Input(file, [file]) for file in inputs.files]
    runner = shared.cluster(workers, scheduler, len(records)) or one_by_one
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
        lazy=True,
    )
    asked = (*outputs, RESPONSES) if responses else outputs
    run = Run(Job(engine, inputs.reading, threads), records, inputs.protected, make_folder(out), asked, redo)
    with Counter("records", len(records), len(records) > _MOST_SHOWN) as counter:
        told = _Narrator(run, inputs, counter)
        overviews = run.complete(runner, told.tell)
    if len(records) > 1 or (told.done and inputs.failed):
        told.conclude(overviews)
    finish(told.done, len(inputs.failed))


class _Narrator:
    """Words a run's outcomes, and counts them."""

    def __init__(self, run: "Run", inputs: "Inputs", counter: Counter) -> None:
        self._run, self._inputs, self._counter = run, inputs, counter
        self.done = self._kept = self._warned = 0

    def tell(self, outcome: "Outcome") -> None:
        from modalfw.cli.briefs import headline, mode_lines

        task, brief = outcome.task, outcome.brief
        one, place = self._run.inputs[task.index], self._run.names.place(task.name)
        file, result = one.label, place.result
        if brief and not task.stored and task.name != one.name:
            warn(f"{file}: the name {one.name}.json is taken by another file, so its result is {result.name}.")
        if brief and len(self._run.inputs) <= _MOST_SHOWN:
            say(f"{file}: {headline(brief)}{', unchanged' * bool(task.stored)} -> {result}", *mode_lines(brief))
            say(*(f"  also wrote {place.output(kind)}" for kind in outcome.outputs.contents))
            for warning in brief.warnings:
                warn(f"{file}: {warning}")
        if outcome.error:
            self._inputs.fail(file, InputError(outcome.error))
        else:
            self.done += 1
            self._kept += bool(task.stored)
        tell_removed(outcome.removed)
        self._warned += bool(brief and brief.warnings)
        self._counter.advance()

    def conclude(self, overviews: tuple[Path, Path] | None) -> None:
        from modalfw.cli.briefs import attention_lines

        parts = [f"Wrote {counted(self.done - self._kept, 'result')} to {self._run.out}"]
        parts += [f"kept {self._kept} unchanged"] * bool(self._kept)
        parts += [f"and {len(self._inputs.failed)} failed"] * bool(self._inputs.failed)
        say(f"{', '.join(parts)}.")
        if overviews:
            summary, index = overviews
            warnings = f", with the warnings of {counted(self._warned, 'record')}" if self._warned else ""
            say(f"The summary is {summary}{warnings}.", *attention_lines(self._run.entries, index))
