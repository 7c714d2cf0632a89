"""Decomposers: the modes in a record, and their number."""

from typing import TYPE_CHECKING

from modalfw import hookimpl
from modalfw_plugins.lazy import lazy

if TYPE_CHECKING:
    from modalfw.stages import Factory


@hookimpl
def modalfw_decomposers() -> "dict[str, Factory]":
    return {
        "set-transformer": lazy(__name__, "set_transformer.decomposer:SetTransformerDecomposer"),
        "ssi": lazy(__name__, "ssi:Ssi"),
        "efdd": lazy(__name__, "efdd:Efdd"),
        "paper": lazy(__name__, "paper.decomposer:PaperDecomposer"),
    }


@hookimpl
def modalfw_presets() -> "dict[str, Factory]":
    return {"paper": lazy(__name__, "paper.preset:PaperPreset")}
