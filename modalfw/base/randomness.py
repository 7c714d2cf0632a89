"""Seeded random numbers for torch code that knows no generator, such as a layer's initialisation or its dropout.

Seeding torch's global generator and putting it back would not do: other threads draw from it meanwhile.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode  # the path that torch's manual gives


class _Redirection:
    """Apart from the mode, since a method of the mode itself would import torch's compiler, which takes a second."""

    generator: torch.Generator
    used = False

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded in func.tags and _wants_the_global_generator(args, kwargs):
            with suppress(RuntimeError):  # no overload takes a generator; any other error comes again below
                drawn = func.overloadpacket(*args, **{**kwargs, "generator": self.generator})
                self.used = True
                return drawn
        return func(*args, **kwargs)


class PrivateDraws(_Redirection, TorchDispatchMode):
    """Within the block, this thread draws on the CPU what it would after `torch.manual_seed(seed)`."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.generator = torch.Generator().manual_seed(seed)


def _wants_the_global_generator(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    device = kwargs.get("device") or next((value.device for value in args if isinstance(value, torch.Tensor)), "cpu")
    given = any(isinstance(value, torch.Generator) for value in (*args, *kwargs.values()))
    return torch.device(device).type == "cpu" and not given
