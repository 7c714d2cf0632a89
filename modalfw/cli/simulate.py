"""`modalfw simulate`: records of structures whose modes are known."""

from pathlib import Path
from typing import Annotated, Any

import typer

from modalfw.base.errors import InputError
from modalfw.cli import options as shared
from modalfw.cli.output import counted, say


def simulate(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the records; their true modes go in DIR/truth.")
    ],
    count: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Default: 10 records, or 100 of a population.")
    ] = None,
    preset: Annotated[str | None, typer.Option(metavar="paper", help="The paper's 100 trusses instead.")] = None,
    population: Annotated[
        str | None, typer.Option(metavar="KIND", help="siblings (of one design) or glimpses (of one structure).")
    ] = None,
    seed: shared.Seed = 0,
    structure: Annotated[
        str | None, typer.Option(metavar="KIND", help="Such as truss, frame, beam, tower or plate.")
    ] = None,
    load: Annotated[str | None, typer.Option(metavar="KIND", help="Such as white, vehicles or wind+rotor.")] = None,
    trouble: Annotated[
        str | None, typer.Option(metavar="KIND", help="none, drift, overtones, clocks or units.")
    ] = None,
    sensors: Annotated[str | None, typer.Option(metavar="N|dense", help="How many channels.")] = None,
    fs: Annotated[float | None, typer.Option(metavar="HZ", help="The sampling rate.")] = None,
    duration: Annotated[float | None, typer.Option(metavar="SECONDS", help="The length of each record.")] = None,
    noise: Annotated[float | None, typer.Option(metavar="X", help="Sensor noise, as a share of the motion.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files of the same names.")] = False,
) -> None:
    """Write simulated records. Whatever is not given varies between them."""
    from modalfw import simulation
    from modalfw.base.atomic_files import make_folder
    from modalfw.base.threads import limited_threads

    if sensors not in (None, "dense") and not str(sensors).isdecimal():
        raise InputError(f"--sensors takes a number or `dense`, not {sensors!r}.")
    settings: dict[str, Any] = {
        "structure": structure,
        "load": load,
        "trouble": trouble,
        "sensors": "dense" if sensors == "dense" else None if sensors is None else int(sensors),
        "fs": fs,
        "duration_s": duration,
        "noise": noise,
    }
    if preset not in (None, "paper"):
        raise InputError(f"There is no preset {preset!r} to simulate; the only one is paper.")
    if preset and any(value is not None for value in settings.values()):
        raise InputError("--preset paper fixes the structure, its load and the logger; give no setting of those.")
    if population and (preset or settings.pop("trouble") or sensors == "dense"):
        raise InputError("--population takes no --preset, no --trouble and no dense sensors.")
    count = count or (simulation.paper_trusses.COUNT if preset else 100 if population else 10)
    with limited_threads(1):
        for index in range(count):
            if population:
                record, truth = simulation.simulate_member(seed, index, population, **settings)
            else:
                own = seed, index
                record, truth = simulation.paper_truss(own) if preset else simulation.simulate(own, **settings)
            path = make_folder(out) / f"{record.name}.npz"
            for taken in () if overwrite else filter(Path.exists, (path, out / "truth" / path.name)):
                raise InputError(f"{taken} exists; use --overwrite, another --seed or another folder.")
            truth.save(out / "truth" / path.name)
            record.save(path)
    say(f"Wrote {counted(count, 'record')} to {out}, and their true modes to {out / 'truth'}.")
