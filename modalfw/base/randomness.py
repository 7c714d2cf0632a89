"""Seeded random numbers for torch code that knows no generator, such as a layer's initialisation or its dropout.

Seeding torch's global generator and putting it back would not do: other threads draw from it meanwhile.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class PrivateDraws(TorchDispatchMode):
    """Within the block, this thread draws on the CPU what it would after `torch.manual_seed(seed)`."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)
        self.used = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first operation imports torch's compiler, which takes a second

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if torch.Tag.nondeterministic_seeded in func.tags and _on_cpu(args, kwargs):
            given = any(isinstance(value, torch.Generator) for value in (*args, *kwargs.values()))
            if not given and (seeded := _taking_a_generator(func)):
                func, kwargs["generator"], self.used = seeded, self._generator, True
        return func(*args, **kwargs)


def _on_cpu(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    device = kwargs.get("device") or next((value.device for value in args if isinstance(value, torch.Tensor)), "cpu")
    return torch.device(device).type == "cpu"


def _taking_a_generator(func: Any) -> Any:
    """The overload of an operation that has the same arguments, and a generator."""
    wanted = {argument.name for argument in func._schema.arguments} | {"generator"}
    overloads = (func, *(getattr(func.overloadpacket, name) for name in func.overloadpacket.overloads()))
    return next((one for one in overloads if {argument.name for argument in one._schema.arguments} == wanted), None)
