"""What torch's profiler can tell: a timeline, and the peak of memory."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

import torch
from torch._C._profiler import ProfilerConfig, ProfilerState, _ExperimentalConfig

from modalfw.base.atomic_files import atomic_write
from modalfw.profiling.clock import Step


@contextmanager
def chrome_trace(path: str | os.PathLike[str]) -> Iterator[None]:
    """Write the block's timeline, for chrome://tracing or Perfetto."""
    with atomic_write(path) as file, tempfile.TemporaryDirectory() as folder:
        with torch.profiler.profile(acc_events=True) as profile:
            yield
        exported = Path(folder, "trace.json")
        profile.export_chrome_trace(str(exported))
        file.write(exported.read_bytes())


def peak_bytes(step: Step, device: torch.device) -> int:
    """The most memory that a step's own tensors hold at once."""
    if device.type == "cuda":
        before = torch.cuda.memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        step()
        return torch.cuda.max_memory_allocated(device) - before
    # torch's older profiler sees the allocator just as well, and unlike the newer one prints nothing.
    memory_only = (False, True, False, False, False)
    torch.autograd._enable_profiler_legacy(ProfilerConfig(ProfilerState.CPU, *memory_only, _ExperimentalConfig()))
    try:
        step()
    finally:
        threads = torch.autograd._disable_profiler_legacy()
    changes = [event for events in threads for event in events if event.kind() == "memory_alloc"]
    return max(accumulate((event.cpu_memory_usage() for event in changes), initial=0))
