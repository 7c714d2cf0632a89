"""`modalfw profile`: the time in the losses, or in each stage of the pipeline."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modalfw.base.errors import InputError
from modalfw.cli import options as shared
from modalfw.cli.output import EXPECTED_ERRORS, finish, say, table
from modalfw.report.replacing import check_replaceable

if TYPE_CHECKING:
    from modalfw.cli.inputs import Inputs
    from modalfw.pipeline.engine import Engine
    from modalfw.profiling import LossTiming, StageTiming

_DEFAULT_SIZE = "64,50,7,2000"


def profile(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[INPUT...]", help="Records, or folders of them, to time the stages on.", readable=False
        ),
    ] = None,
    size: Annotated[
        list[str] | None,
        typer.Option(
            metavar="B,N,P,T", help=f"A batch to time the losses on; may be repeated. Default: {_DEFAULT_SIZE}."
        ),
    ] = None,
    dtype: Annotated[str, typer.Option(metavar="NAME", help="float32, float64, float16 or bfloat16.")] = "float32",
    seconds: Annotated[float, typer.Option(metavar="S", help="How long to time each loss at each size.")] = 1.0,
    compiled: Annotated[bool, typer.Option("--compile/--no-compile", help="Also time torch.compile.")] = True,
    geometry: shared.GeometryFile = None,
    fs: shared.Rate = None,
    channels: shared.Channels = None,
    ground: shared.Ground = None,
    cleaner: shared.CleanerName = None,
    imputer: shared.ImputerName = None,
    decomposer: shared.DecomposerName = None,
    estimator: shared.EstimatorName = None,
    shape_encoder: shared.ShapeEncoderName = None,
    model: shared.ModelFolder = None,
    device: shared.Device = "cpu",
    option: shared.PluginOptions = None,
    threads: Annotated[int | None, typer.Option(min=1, metavar="N", help="CPU threads; by default all.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")] = False,
    trace: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a Chrome trace.")] = None,
) -> None:
    """Time the fused losses against plain torch, or each stage on your records."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or torch's profiler announces each start and stop
    from modalfw import profiling
    from modalfw.base.atomic_files import make_folder
    from modalfw.base.threads import limited_threads
    from modalfw.cli.inputs import Inputs

    sizes = [profiling.Size.parse(text) for text in size or ([] if paths else [_DEFAULT_SIZE])]
    precision = profiling.parse_dtype(dtype)
    if not 0 <= seconds < float("inf"):
        raise InputError(f"--seconds must be a finite time of 0 or more, not {seconds}.")
    options = shared.plugin_options(option)
    inputs = Inputs(paths or [], fs, geometry, options, channels, ground)
    if trace:
        if trace.is_dir() or trace.resolve() in inputs.protected:
            raise InputError(f"The trace cannot replace {trace}, which is a folder or an input.")
        check_replaceable(trace, "trace")
        make_folder(trace.parent)
    engine = None
    if paths:
        names = {
            "cleaner": cleaner,
            "imputer": imputer,
            "decomposer": decomposer,
            "estimator": estimator,
            "shape_encoder": shape_encoder,
        }
        engine = shared.start_engine(options, model=model, device=device, **names)

    with limited_threads(threads):
        stages = _time_stages(engine, inputs) if engine else []
        if paths and not inputs.files:
            finish(0, len(inputs.failed))
        machine = profiling.measure_machine(device)
        losses = [
            row
            for batch in sizes
            for row in profiling.compare_losses(batch, machine, dtype=precision, seconds=seconds, compiled=compiled)
        ]
        if trace:  # a pass of its own, for tracing slows what it watches
            with profiling.chrome_trace(trace):
                for batch in sizes:
                    profiling.run_losses(batch, device, precision)
                if engine:
                    profiling.time_stages(engine, inputs)

    if as_json:
        rows = {"losses": [asdict(row) for row in losses], "stages": [asdict(row) for row in stages]}
        say(json.dumps({"machine": asdict(machine), "dtype": dtype, **rows}, allow_nan=False))
    else:
        say(str(machine), *_loss_table(losses), *_stage_table(stages))
    finish(1, len(inputs.failed))


def _time_stages(engine: "Engine", inputs: "Inputs") -> "list[StageTiming]":
    """Warm up on each record, so that one-time costs stay out, and drop from `inputs` those that fail."""
    from modalfw.profiling import time_stages

    for file in inputs.files:
        try:
            engine.identify(inputs.read(file))
        except EXPECTED_ERRORS as error:
            inputs.fail(file, error)
    inputs.files = [file for file in inputs.files if file not in inputs.failed]
    return time_stages(engine, inputs)


def _loss_table(timings: "list[LossTiming]") -> list[str]:
    headings = ["loss", "B,N,P,T", "method", "ms", "spread", "fused gain", "peak MB", "bandwidth", "roofline"]
    rows = [
        [
            row.loss,
            str(row.size),
            row.method + ", graph" * row.cuda_graph,
            f"{1e3 * row.seconds:.3f}",
            f"{row.spread:.0%}",
            f"{row.fused_speedup:.1f}",
            f"{row.peak_bytes / 1e6:.1f}",
            f"{row.bandwidth_share:.0%}",
            f"{row.roofline_share:.0%}",
        ]
        for row in timings
    ]
    return ["", *table(headings, rows)] if rows else []


def _stage_table(timings: "list[StageTiming]") -> list[str]:
    rows = [
        [row.stage, row.plugin or "-", str(row.calls), f"{1e3 * row.seconds:.1f}", f"{row.share:.0%}"]
        for row in timings
    ]
    return ["", *table(["stage", "plugin", "calls", "ms", "share"], rows)] if rows else []
