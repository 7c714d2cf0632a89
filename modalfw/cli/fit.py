"""`modalfw fit`: learn from a user's records."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.base.errors import InputError
from modalfw.cli import options as shared
from modalfw.cli.output import counted, finish, say, warn
from modalfw.cli.processes import MEETING, run_together
from modalfw.cli.progress import progress_bars
from modalfw.report.replacing import check_replaceable

if TYPE_CHECKING:
    from rich.progress import TaskID

    from modalfw.report.population import Census
    from modalfw.training import History, Progress
    from modalfw.training.progress import Listener

_NAMED = 10


def fit(
    paths: shared.InputPaths,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the model; see `identify --model`.")],
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Other defaults for all that follows, such as paper.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="Also fine-tune the networks, for so many.")] = None,
    seed: shared.Seed = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run in --out.")] = False,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Start from random weights.")] = False,
    stage: Annotated[
        list[str] | None, typer.Option(metavar="KIND", help="population, decomposer or shape-encoder.")
    ] = None,
    validation_share: Annotated[float | None, typer.Option(metavar="X", help="Of the records. Default: 0.2.")] = None,
    batch_size: Annotated[int | None, typer.Option(metavar="N", help="Default: 16.")] = None,
    learning_rate: Annotated[
        float | None, typer.Option(metavar="X", help="Default: 3e-4, or 2e-3 from scratch.")
    ] = None,
    half_life: Annotated[
        float | None, typer.Option(metavar="X", help="Epochs in which the rate halves. Default: 10.")
    ] = None,
    loss: Annotated[
        list[str] | None, typer.Option(metavar="[STAGE:]NAME=WEIGHT", help="A loss's weight; 0 leaves it out.")
    ] = None,
    geometry: shared.GeometryFile = None,
    fs: shared.Rate = None,
    channels: shared.Channels = None,
    ground: shared.Ground = None,
    cleaner: shared.CleanerName = None,
    imputer: shared.ImputerName = None,
    decomposer: shared.DecomposerName = None,
    estimator: shared.EstimatorName = None,
    shape_encoder: shared.ShapeEncoderName = None,
    population: Annotated[str | None, typer.Option(metavar="NAME", help="Default: shared-modes.")] = None,
    model: shared.ModelFolder = None,
    device: shared.Device = "cpu",
    option: shared.PluginOptions = None,
    threads: shared.Threads = None,
    processes: Annotated[int, typer.Option(min=1, metavar="N", help="Train on N processes of this machine.")] = 1,
    workers: shared.Workers = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Learn what a population of records shares, or train the networks on them, without labels."""
    arguments = dict(locals())
    check_replaceable(out / "model.json", "model")
    size = int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1
    if processes > 1 and size > 1:
        raise InputError("torchrun has started the processes already; leave out --processes.")
    if processes > 1:
        arguments["processes"] = 1
        raise typer.Exit(run_together(partial(fit, **arguments), processes))

    from modalfw import training
    from modalfw.base.threads import limited_threads
    from modalfw.cli.inputs import Inputs
    from modalfw.training.plan import planned, with_population
    from modalfw.training.presets import resolve

    options = shared.plugin_options(option)
    settings = {
        "epochs": epochs,
        "seed": seed,
        "from_scratch": from_scratch or None,
        "validation_share": validation_share,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "half_life": half_life,
        "loss_weights": dict(map(_loss_weight, loss or ())) or None,
        "cleaner": cleaner,
        "imputer": imputer,
        "decomposer": decomposer,
        "estimator": estimator,
        "shape_encoder": shape_encoder,
        "population": population,
        "options": options,
    }
    plugins, schedule = resolve(preset, {key: value for key, value in settings.items() if value is not None})
    with _among(size, device) as (device, leads):
        inputs = Inputs(paths, fs, geometry, options, channels, ground)
        if not inputs.files:
            finish(0, len(inputs.failed))
        cluster = shared.cluster(workers, scheduler, len(inputs))
        plugins = with_population(plugins | {"model": model}, stage, preset)
        engine = shared.start_engine(plugins.pop("options", {}), **plugins, device=device)
        with limited_threads(threads or 1), _progress_bars() as listener:
            fitted = training.fit(
                inputs,
                out,
                engine=engine,
                stages=stage or (list(planned(engine, None, schedule)) if preset else None),
                resume=resume,
                overwrite=overwrite,
                progress=listener,
                on_error=lambda record, error: inputs.fail(Path(record.name), error),
                distributed=size > 1,
                mapper=cluster.map if cluster else map,
                **schedule,
            )
        for reason in fitted.untrained.values():
            warn(f"{reason} It keeps its weights.")
        trained = {kind: history for kind, history in fitted.histories.items() if kind not in fitted.untrained}
        say(*(f"{kind} {engine.names[kind]}: {_outcome(history)}" for kind, history in trained.items()))
        if fitted.census:
            _tell(fitted.census, out, asked=not fitted.histories)
        say(f"Wrote the model to {out}; use it with `modalfw identify --model {out}`.")
        finish(1, len(inputs.failed) if leads else 0)


@contextmanager
def _among(processes: int, device: str) -> Iterator[tuple[str, bool]]:
    """This process's device, and whether it leads. The others print only an error that ends them."""
    from modalfw.training.team import Team, joined_team

    with ExitStack() as stack:
        if processes > 1:
            device = stack.enter_context(joined_team(device, os.environ.get(MEETING)))
        if not (leads := Team.of(processes > 1).leads):
            stack.enter_context(redirect_stdout(io.StringIO()))
            stack.enter_context(redirect_stderr(io.StringIO()))
        yield device, leads


def _loss_weight(text: str) -> tuple[str, float]:
    name, _, weight = text.partition("=")
    try:
        return name, float(weight)
    except ValueError:
        raise InputError(f"--loss takes NAME=WEIGHT, such as reconstruction=10, not {text!r}.") from None


def _tell(census: "Census", out: Path, asked: bool) -> None:
    from modalfw.report.population import PAGE

    members = census.ranking
    if not members:
        if asked:
            warn(
                "These records have nothing in common that could be learnt, so the model changes no result. It takes "
                "five records of one structure, or of one design with drawings. --epochs fine-tunes the networks."
            )
        return
    unusual = [(name, member.place) for name, member in members if member.unusual]
    designs = counted(len({member.design for _, member in members}), "design")
    say(f"{len(members)} of {counted(len(census.entries), 'record')} are members of {designs}; {len(unusual)} unusual.")
    for name, place in unusual[:_NAMED]:
        say(f"  {name}" + (f", most likely at ({', '.join(f'{one:.1f}' for one in place)}) m" if place else ""))
    say(f"What was learnt is in {out / PAGE}.")


def _outcome(history: "History") -> str:
    start, best = history.epochs[0], history.best
    if best is start:
        return f"no epoch beat the validation loss of {start.validation_loss:.4g}, so the starting weights are kept."
    return (
        f"validation loss {start.validation_loss:.4g} -> {best.validation_loss:.4g}, "
        f"at epoch {best.number} of {history.epochs[-1].number}."
    )


@contextmanager
def _progress_bars() -> "Iterator[Listener]":
    """Bars in a terminal; in a log, a line for each epoch."""
    display = progress_bars()
    tasks: dict[str, TaskID] = {}
    logged: set[tuple[str, int]] = set()

    def listen(progress: "Progress") -> None:
        title = f"{progress.stage}: {'records' if progress.phase == 'preparing' else 'epochs'}"
        note = "" if progress.validation_loss is None else f"kept validation loss {progress.validation_loss:.4g}"
        if not display.disable:
            if title not in tasks:
                tasks[title] = display.add_task(title, total=progress.total, note=note)
            display.update(tasks[title], completed=progress.done, note=note)
        elif note and (title, int(progress.done)) not in logged:
            logged.add((title, int(progress.done)))
            say(f"{title} {int(progress.done)}/{progress.total}, {note}", aside=True)

    with display:
        yield listen
