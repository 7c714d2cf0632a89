"""`modalfw place`: a drawing in, a plan for its sensors out."""

from pathlib import Path
from typing import Annotated

import typer

from modalfw.cli import options as shared
from modalfw.cli.output import counted, say, table, warn


def place(
    geometry: Annotated[
        Path, typer.Argument(metavar="GEOMETRY", help="A geometry, a record or result, or a model.", readable=False)
    ],
    sensors: Annotated[int, typer.Option(metavar="N", help="How many channels there are, with any that are kept.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For placement.json, placement.html and geometry.toml.")],
    modes: Annotated[int | None, typer.Option(metavar="N", help="Plan for so many of the lowest modes.")] = None,
    directions: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="Only these axes, as in z or x,y; or a vector, as in 1,1,0."),
    ] = None,
    nodes: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Only these: names, patterns or ranges, as in A,deck*,4-9.")
    ] = None,
    avoid: Annotated[list[str] | None, typer.Option(metavar="LIST", help="Not these nodes.")] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="The geometry's sensors that stay, by name; or all.")
    ] = None,
    expected: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Plan for these modes: UFF 55, UFF 2414, CSV or a result.")
    ] = None,
    frequency: Annotated[float | None, typer.Option(metavar="HZ", help="The lowest mode's, for the duration.")] = None,
    damping: Annotated[float | None, typer.Option(metavar="RATIO", help="Default: the modes' own, or 0.01.")] = None,
    precision: Annotated[
        float, typer.Option(metavar="RATIO", help="The standard deviation that is wanted of damping, over its value.")
    ] = 0.15,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Plan for the modes of a population from `modalfw fit`.")
    ] = None,
    threads: shared.Threads = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another structure's plan, or an edited geometry.toml.")
    ] = False,
) -> None:
    """Choose where the sensors go, and how long to record."""
    from modalfw.base.threads import limited_threads
    from modalfw.studies import placement
    from modalfw.studies.placement.outcome import direction_text

    engine = shared.start_engine({}, model=model, lazy=True)
    with limited_threads(threads or 1):
        plan = placement.place(
            geometry,
            sensors,
            modes=modes,
            directions=directions,
            nodes=nodes,
            avoid=avoid,
            keep=keep or False,
            expected=expected,
            frequency_hz=frequency,
            damping=damping,
            precision=precision,
            engine=engine,
        )
    plan.save(out, overwrite)
    rows = [
        [one["name"], one["node_name"], direction_text(one["direction"]), *(f"{x:z.2f}" for x in one["position"])]
        for one in plan.sensors
    ]
    say(
        f"{counted(sensors, 'sensor')} for {plan.basis} -> {out / 'placement.json'}, placement.html, geometry.toml",
        *table(["channel", "node", "direction", "x m", "y m", "z m"], rows),
        plan.advice,
    )
    for warning in plan.warnings:
        warn(warning)
