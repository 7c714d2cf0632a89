"""Imputers: per-sensor values spread over the graph."""

from typing import TYPE_CHECKING

from modalfw import hookimpl
from modalfw_plugins.lazy import lazy

if TYPE_CHECKING:
    from modalfw.stages import Factory


@hookimpl
def modalfw_imputers() -> "dict[str, Factory]":
    return {
        "feature-propagation": lazy(__name__, "feature_propagation:FeaturePropagation"),
        "spline": lazy(__name__, "spline:Spline"),
    }
