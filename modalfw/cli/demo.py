"""`modalfw demo`: identify a simulated structure, and show the found modes beside the true ones."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.base.errors import InputError
from modalfw.cli import options as shared
from modalfw.cli.output import counted, figure, say, table
from modalfw.cli.storing import store
from modalfw.report.outputs import Place
from modalfw.report.replacing import Origin, files_of, free_path, relative

if TYPE_CHECKING:
    from modalfw.data.mode import Mode
    from modalfw.data.record import Record
    from modalfw.data.result import Result
    from modalfw.simulation import Truth


def demo(
    seed: shared.Seed = 1,
    structure: Annotated[str, typer.Option(metavar="KIND", help="As for `modalfw simulate`.")] = "truss",
    load: Annotated[str, typer.Option(metavar="KIND", help="As for `modalfw simulate`.")] = "white",
    cleaner: shared.CleanerName = None,
    imputer: shared.ImputerName = None,
    decomposer: shared.DecomposerName = None,
    estimator: shared.EstimatorName = None,
    shape_encoder: shared.ShapeEncoderName = None,
    model: shared.ModelFolder = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the result and its report.")] = Path(
        "out/demo"
    ),
) -> None:
    """Identify a simulated structure, compare with its true modes, and write a report."""
    from modalfw.base.threads import limited_threads
    from modalfw.simulation import match, simulate

    engine = shared.start_engine(
        {},
        cleaner=cleaner,
        imputer=imputer,
        decomposer=decomposer,
        estimator=estimator,
        shape_encoder=shape_encoder,
        model=model,
    )
    with limited_threads(1):
        record, truth = simulate(
            seed, structure=structure, load=load, sensors=10, first_hz=2.0, modes=5, duration_s=600, noise=0.05, fs=100
        )
        result = engine.identify(record)
        place = _store(result, record, out)
    modes = result.modes
    matched = match(truth, modes)
    expected = [index for index, excited in enumerate(truth.excited) if excited or index in matched]
    spurious = [mode for mode in modes if mode not in matched.values()]
    say(
        f"A simulated {structure} under {load} load: {len(record.channel_names)} sensors, "
        f"{truth.shapes.shape[1]} nodes, {record.duration_s:g} s at {record.fs:g} Hz.",
        "",
        *table(
            ["true Hz", "found Hz", "std", "true damping %", "found %", "std", "MAC on all nodes"],
            [_row(truth, index, matched.get(index)) for index in expected]
            + [_row(truth, None, mode) for mode in spurious],
        ),
        "",
        f"Found {len(matched)} of {counted(len(expected), 'excited mode')}, and {len(spurious)} spurious.",
        f"Open the report in a browser: {place.output('report').resolve()}",
    )


def _store(result: "Result", record: "Record", out: Path) -> Place:
    """With its record, so that the review command which the report offers works."""
    from modalfw.base.atomic_files import make_folder
    from modalfw.fleet.output_names import stored_source

    place = Place(make_folder(out), record.name)
    earlier = files_of(stored_source(place)[0])
    file = free_path(out / "demo-records" / f"{record.name}.npz", lambda file: relative(file, out) in earlier)
    result = replace(result, source={**result.source, "file": relative(file, out)})
    place.check(Origin.of(result.to_dict()))
    record.save(file)
    if error := store(result, place, ("report",), False).error:
        raise InputError(error)
    return place


def _row(truth: "Truth", index: int | None, mode: "Mode | None") -> list[str]:
    from modalfw.simulation.scoring import shape_error

    likeness = None
    if index is not None and mode and mode.shape is not None:
        likeness = 1 - shape_error(truth, index, mode.shape)
    return [
        figure(None if index is None else truth.frequency_hz[index], ".4f"),
        figure(mode.frequency_hz, ".4f") if mode else "missed",
        figure(mode.frequency_std_hz if mode else None, ".4f"),
        figure(None if index is None else truth.damping_ratio[index], ".2f", 100),
        figure(mode.damping_ratio if mode else None, ".2f", 100),
        figure(mode.damping_std if mode else None, ".2f", 100),
        figure(likeness, ".4f"),
    ]
