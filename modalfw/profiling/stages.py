"""The time that records spend in each stage of the pipeline."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter

import torch

from modalfw.data.record import Record
from modalfw.pipeline.engine import Engine
from modalfw.profiling.clock import wait_for


@dataclass(frozen=True)
class StageTiming:
    stage: str
    plugin: str | None
    calls: int
    seconds: float  # over all calls
    share: float


def time_stages(engine: Engine, records: Iterable[Record]) -> list[StageTiming]:
    """Identify each record, and time the stages that run.

    "read" is the time that `records` takes to yield them, and "other" the engine's own work between stages.
    """
    device = torch.device(engine.setup.device)
    seconds: defaultdict[str, float] = defaultdict(float)
    calls: Counter[str] = Counter()

    @contextmanager
    def watch(stage: str) -> Iterator[None]:
        with torch.profiler.record_function(f"{stage} {engine.names.get(stage, '')}".strip()):
            start = perf_counter()
            yield
            wait_for(device)
            seconds[stage] += perf_counter() - start
        calls[stage] += 1

    remaining, start = iter(records), perf_counter()
    while True:
        with watch("read"):
            record = next(remaining, None)
        if record is None:
            break
        engine.identify(record, watch=watch)
    total = perf_counter() - start
    seconds["other"] = total - sum(seconds.values())
    calls["read"] = calls["other"] = calls["read"] - 1
    return [
        StageTiming(stage, engine.names.get(stage), calls[stage], spent, spent / total)
        for stage, spent in seconds.items()
    ]
