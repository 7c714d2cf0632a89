"""Timing rivals fairly on the CPU or a GPU."""

from collections.abc import Callable, Mapping
from time import perf_counter

import torch

Step = Callable[[], object]
_TURN_SECONDS = 0.01
_LEAST_TURNS = 5


def wait_for(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


def time_in_turns(steps: Mapping[str, Step], device: torch.device, seconds: float) -> dict[str, list[float]]:
    """Seconds a call of each step, once for each of its turns. Taking turns spreads other load evenly over them."""

    def turn(step: Step, calls: int) -> float:
        wait_for(device)
        start = perf_counter()
        for _ in range(calls):
            step()
        wait_for(device)
        return (perf_counter() - start) / calls

    calls = {name: max(1, int(_TURN_SECONDS / min(turn(step, 1), turn(step, 1)))) for name, step in steps.items()}
    times: dict[str, list[float]] = {name: [] for name in steps}
    deadline, turns = perf_counter() + seconds, 0
    while turns < _LEAST_TURNS or perf_counter() < deadline:
        turns += 1
        for name, step in steps.items():
            times[name].append(turn(step, calls[name]))
    return times


def as_cuda_graph(step: Step) -> Step:
    """Capture a step on the current device, after warming it up on the stream of the capture."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay
