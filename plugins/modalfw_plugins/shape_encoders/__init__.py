"""Shape encoders: mode shapes on all nodes."""

from typing import TYPE_CHECKING

from modalfw import hookimpl
from modalfw_plugins.lazy import lazy

if TYPE_CHECKING:
    from modalfw.stages import Factory


@hookimpl
def modalfw_shape_encoders() -> "dict[str, Factory]":
    return {
        "graphsage": lazy(__name__, "graphsage.encoder:GraphSageEncoder"),
        "none": lazy(__name__, "none:KeepImputed"),
        "paper": lazy(__name__, "paper:PaperShapes"),
    }
