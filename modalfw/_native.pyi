"""The compiled kernels. An address is an int, and each tuple is the struct of its name in csrc/losses.h."""

from typing import TypeAlias

_Input: TypeAlias = tuple[int, int, int, int]
_Axis: TypeAlias = tuple[int, int]
_Responses: TypeAlias = tuple[int, _Axis, _Axis, _Input]
_Reconstruction: TypeAlias = tuple[int, _Axis, _Axis, _Axis, _Input, _Input, _Input, int, int, int]
_Orthogonality: TypeAlias = tuple[_Responses, int, int]
_OrthogonalityBackward: TypeAlias = tuple[_Responses, int, int, int]
_Queue: TypeAlias = tuple[int, int]

has_openmp: bool
has_cuda: bool

def cpu_variants() -> list[str]: ...
def cpu_variant() -> str: ...
def set_cpu_variant(name: str, /) -> None: ...
def reconstruction(problem: _Reconstruction, threads: int, /) -> None: ...
def orthogonality(problem: _Orthogonality, threads: int, /) -> None: ...
def orthogonality_backward(problem: _OrthogonalityBackward, threads: int, /) -> None: ...

# Present only if has_cuda.
def cuda_reconstruction_workspace(records: int, nodes: int, modes: int, length: int, /) -> int: ...
def cuda_orthogonality_workspace(records: int, modes: int, length: int, /) -> int: ...
def cuda_reconstruction(problem: _Reconstruction, workspace: int, queue: _Queue, /) -> None: ...
def cuda_orthogonality(problem: _Orthogonality, workspace: int, queue: _Queue, /) -> None: ...
def cuda_orthogonality_backward(problem: _OrthogonalityBackward, queue: _Queue, /) -> None: ...
def variance_levels(energy: int, count: int, freedom: float, penalty: float, levels: int, /) -> None: ...
def fit_steady_resonance(
    centres: int, counts: int, power: int, groups: int, poles: int, pole_count: int, fit: int, /
) -> None: ...
def fit_changing_resonance(
    signal: int,
    missing: int,
    count: int,
    poles: int,
    pole_count: int,
    noise: float,
    skew: float,
    worthwhile_gain: float,
    fit: int,
    /,
) -> None: ...
def weighted_moments(
    series: int,
    width: int,
    channels: int,
    channel_count: int,
    length: int,
    lags: int,
    usable: int,
    parts: int,
    weights: int,
    gram: int,
    cross: int,
    /,
) -> None: ...
