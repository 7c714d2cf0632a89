"""`modalfw score`: any decomposer against the built-in ones, on simulated truth."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.cli import options as shared
from modalfw.cli.output import counted, figure, finish, say, table, warn
from modalfw.cli.progress import Counter

if TYPE_CHECKING:
    from modalfw.simulation import Score

_Kind = Annotated[str | None, typer.Option(metavar="KIND", help="As for `modalfw simulate`; default: all kinds.")]


def score(
    names: Annotated[list[str] | None, typer.Argument(metavar="DECOMPOSER", help="Beside the built-in ones.")] = None,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many records.")] = 40,
    seed: shared.Seed = 0,
    structure: _Kind = None,
    load: _Kind = None,
    estimator: shared.EstimatorName = None,
    model: shared.ModelFolder = None,
    option: shared.PluginOptions = None,
) -> None:
    """Score decomposers against the built-in ones, on simulated records."""
    from importlib import import_module

    from modalfw.base.errors import InputError
    from modalfw.base.threads import limited_threads
    from modalfw.testing import score_decomposers

    if model and not names:
        raise InputError("--model goes to the decomposers that are named; name one, such as set-transformer.")
    import_module("torch")  # first, so that its threads are limited too
    with limited_threads(1), Counter("records", count) as counter:
        standings = score_decomposers(
            *names or (),
            count=count,
            seed=seed,
            estimator=estimator,
            model=model,
            options=shared.plugin_options(option),
            on_record=counter.advance,
            structure=structure,
            load=load,
        )
    headings = ["decomposer", "found %", "spurious", "frequency error %", "damping error %"]
    own = [[one.decomposer, *_cells(one.own), f"{1e3 * one.seconds_per_record:.0f}"] for one in standings]
    say(
        f"{counted(count, 'simulated record')}. Spurious modes are a mean, and errors a median over the excited modes.",
        "",
        "As each decomposer gives them:",
        *table([*headings, "CPU ms"], own),
        "",
        "After the estimator:",
        *table(headings, [[one.decomposer, *_cells(one.estimated)] for one in standings]),
    )
    for one in standings:
        if one.failures:
            warn(f"{one.decomposer} failed on {counted(len(one.failures), 'record')}, first with: {one.failures[0]}")
    finish(done=count, failed=sum(len(one.failures) for one in standings))


def _cells(score: "Score") -> list[str]:
    values = score.found_pct, score.spurious_per_record, score.frequency_error_pct, score.damping_error_pct
    forms = ".0f", ".2f", ".3f", ".1f"
    return [figure(value if math.isfinite(value) else None, form) for value, form in zip(values, forms, strict=True)]
