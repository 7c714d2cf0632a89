"""The arguments that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modalfw.base.errors import InputError
from modalfw.cli.output import warn

if TYPE_CHECKING:
    from modalfw.fleet.cluster import OnCluster
    from modalfw.pipeline.engine import Engine

InputPaths = Annotated[
    list[Path], typer.Argument(metavar="INPUT", help="Record files, or folders of them.", readable=False)
]
GeometryFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Nodes, lines and sensors: TOML, JSON, pyOMA2 workbook, UFF or npz.")
]
Channels = Annotated[
    list[str] | None, typer.Option(metavar="LIST", help="Only these: names, patterns or numbers, as in west,deck*,4-6.")
]
Ground = Annotated[
    list[str] | None,
    typer.Option(metavar="LIST", help="The channels that measure the supports' motion, as --channels."),
]
Rate = Annotated[float | None, typer.Option(metavar="HZ", help="The sampling rate, for files that state none.")]
Band = Annotated[tuple[float, float] | None, typer.Option(metavar="LO HI", help="Keep the modes between these Hz.")]
CleanerName = Annotated[str | None, typer.Option(metavar="NAME", help="Default: standard.")]
ImputerName = Annotated[str | None, typer.Option(metavar="NAME", help="Default: feature-propagation.")]
DecomposerName = Annotated[str | None, typer.Option(metavar="NAME", help="Default: set-transformer.")]
EstimatorName = Annotated[str | None, typer.Option(metavar="NAME", help="Default: likelihood.")]
ShapeEncoderName = Annotated[str | None, typer.Option(metavar="NAME", help="Default: graphsage.")]
ModelFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="What `modalfw fit` has learnt from your records.")
]
Device = Annotated[str, typer.Option(metavar="D", help="A torch device, such as cuda.")]
PluginOptions = Annotated[
    list[str] | None, typer.Option("--option", metavar="NAME.KEY=VALUE", help="A plugin's setting; may be repeated.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same outcome.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Identify on N processes of this machine.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Identify on this Dask cluster.")]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="CPU threads; by default few, unless records are large.")
]


def plugin_options(texts: list[str] | None) -> dict[str, dict[str, Any]]:
    """`ssi.block_rows=40` becomes `{"ssi": {"block_rows": 40}}`. A value is JSON, or else text."""
    options: dict[str, dict[str, Any]] = {}
    for text in texts or ():
        target, equals, value = text.partition("=")
        name, _, key = target.rpartition(".")
        if not (name and key and equals):
            raise InputError(f"--option takes NAME.KEY=VALUE, such as ssi.block_rows=40, not {text!r}.")
        try:
            parsed = json.loads(value)
            json.dumps(parsed, allow_nan=False)  # results store the options as strict JSON
        except ValueError:
            parsed = value
        options.setdefault(name, {})[key] = parsed
    return options


def start_engine(options: dict[str, dict[str, Any]], **settings: Any) -> "Engine":
    """An engine with the settings that were given, after a warning for each plugin that could not load."""
    from modalfw.pipeline.engine import Engine
    from modalfw.registry import installed_plugins

    readers = installed_plugins().offers["reader"]
    engine = Engine(
        options={name: values for name, values in options.items() if name not in readers},
        **{key: value for key, value in settings.items() if value is not None},
    )
    for problem in engine.registry.problems:
        warn(problem)
    return engine


def cluster(workers: int | None, scheduler: str | None, records: int) -> "OnCluster | None":
    if workers is None and scheduler is None:
        return None
    if workers and scheduler:
        raise InputError("Give --workers to start a cluster, or --scheduler to use one, but not both.")
    if not (workers or scheduler):
        raise InputError("--scheduler takes an address, such as tcp://127.0.0.1:8786.")
    from modalfw.fleet.cluster import OnCluster

    return OnCluster(workers, scheduler, records, warn)
