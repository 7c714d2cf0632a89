"""`modalfw compare`: two sets of modes in, their pairs and changes out."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.cli import options as shared
from modalfw.cli.output import counted, figure, say, table, warn

if TYPE_CHECKING:
    from modalfw.studies.comparison import Comparison

_SIDE = "A result, a record, or modes in UFF 55, UFF 2414 or CSV."


def compare(
    first: Annotated[Path, typer.Argument(metavar="FIRST", help=_SIDE, readable=False)],
    second: Annotated[Path, typer.Argument(metavar="SECOND", help="The same; changes lead to it.", readable=False)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for comparison.json and comparison.html.")],
    geometry: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Places the channels of records, and of results without one.")
    ] = None,
    match: Annotated[
        str | None, typer.Option(metavar="BY", help="Match nodes by position or number. Default: position, if known.")
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="M", help="How far a sensor may be from its node. Default: 2 % of the size.")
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
    threads: shared.Threads = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a comparison of other inputs.")] = False,
) -> None:
    """Pair the modes of two campaigns, or of a campaign and a model."""
    from modalfw.base.threads import limited_threads, threads_for
    from modalfw.cli.inputs import Inputs
    from modalfw.data.result import Result
    from modalfw.studies.comparison import check_matching, compare_sets, modes_of
    from modalfw.studies.comparison.outcome import check_folder

    check_matching(match, tolerance)
    options = shared.plugin_options(option)
    inputs = Inputs([], fs, geometry, options, channels, ground)
    check_folder(out, [first, second], overwrite)
    stages = {"cleaner": cleaner, "imputer": imputer, "decomposer": decomposer, "estimator": estimator}
    engine = cache(
        lambda: shared.start_engine(
            options, **stages, shape_encoder=shape_encoder, band=band, model=model, device=device
        )
    )

    def identify(file: Path) -> Result:
        record, started = inputs.read(file), engine()
        with limited_threads(threads or threads_for(record.acceleration.size)):
            result = started.identify(record)
        for warning in result.warnings:
            warn(f"{file}: {warning}")
        return result

    sides = [modes_of(path, identify, inputs.reading.arguments["geometry"]) for path in (first, second)]
    comparison = compare_sets(sides[0], sides[1], match, tolerance)
    comparison.save(out, overwrite)
    say(f"{counted(len(comparison.pairs), 'pair')} -> {out / 'comparison.json'}, comparison.html", *_lines(comparison))
    for warning in comparison.warnings:
        warn(warning)


def _lines(comparison: "Comparison") -> list[str]:
    from modalfw.tables.choice import listed

    first, second, pairs = comparison.first, comparison.second, comparison.pairs
    rows = [
        [
            f"{'? ' * bool(pair.rivals)}{first.numbers[pair.first]}",
            f"{first.frequency_hz[pair.first]:#.5g}",
            str(second.numbers[pair.second]),
            f"{second.frequency_hz[pair.second]:#.5g}",
            f"{pair.frequency_change_percent:+.2f}{'*' if pair.frequency_exceeds_uncertainty else ' '}",
            figure(pair.frequency_change_std_percent, ".2g"),
            figure(pair.subspace_mac or pair.mac, ".3f") + ("*" if pair.shape_exceeds_uncertainty else " "),
            "".join(point["name"] for point in pair.largest_differences[:1]) + " (repeated)" * bool(pair.repeated),
        ]
        for pair in pairs
    ]
    lines = table(["first", "Hz", "second", "Hz", "change %", "std", "MAC ", "differs most at"], rows) if rows else []
    if any(pair.frequency_exceeds_uncertainty or pair.shape_exceeds_uncertainty for pair in pairs):
        lines.append("  * exceeds the uncertainty")
    if any(pair.rivals for pair in pairs):
        lines.append("  ? another partner fits nearly as well")
    for side, unpaired in ((first, comparison.unpaired_first), (second, comparison.unpaired_second)):
        if unpaired:
            lines.append(f"  only in {side.name}: {listed([f'{side.frequency_hz[row]:.5g} Hz' for row in unpaired])}")
    return lines
