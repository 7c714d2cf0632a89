"""The device, and the two ceilings that no kernel passes on it."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

import torch

from modalfw.ops import build_info
from modalfw.pipeline.engine import checked_device
from modalfw.profiling.clock import time_in_turns


@dataclass(frozen=True)
class Machine:
    device: str
    name: str
    threads: int
    torch_version: str
    kernels: str
    bytes_per_second: float  # of a large copy, read and written
    flops_per_second: float  # of a large float32 matrix product

    def __str__(self) -> str:
        threads = f", {self.threads} thread{'s' * (self.threads > 1)}" * (self.device == "cpu")
        return (
            f"{self.name}{threads}, torch {self.torch_version}: copies {self.bytes_per_second / 1e9:.0f} GB/s, "
            f"multiplies float32 matrices at {self.flops_per_second / 1e9:.0f} GFLOP/s. {self.kernels}"
        )


def measure_machine(device: str = "cpu") -> Machine:
    """Takes about a second."""
    place = torch.device(checked_device(device))
    on_cpu = place.type == "cpu"
    source = torch.rand(2**25 if on_cpu else 2**27, device=place)
    copy, side = source.clone(), 768 if on_cpu else 4096
    matrix = source[: side * side].view(side, side)
    times = time_in_turns({"copy": lambda: copy.copy_(source), "product": lambda: matrix @ matrix}, place, 0.3)
    return Machine(
        device=str(place),
        name=_name(place),
        threads=torch.get_num_threads(),
        torch_version=str(torch.__version__),
        kernels=build_info(),
        bytes_per_second=2 * source.nbytes / min(times["copy"]),
        flops_per_second=2 * side**3 / min(times["product"]),
    )


def _name(device: torch.device) -> str:
    if device.type != "cpu":
        return torch.cuda.get_device_name(device) if device.type == "cuda" else str(device)
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", cpuinfo.read_text("utf-8")) if cpuinfo.exists() else None
    return found[1] if found else platform.machine()
