"""Imputers: per-sensor values spread over the graph."""

from modalfw import hookimpl


@hookimpl
def modalfw_imputers() -> dict[str, str]:
    return {
        "feature-propagation": f"{__name__}.feature_propagation:FeaturePropagation",
        "spline": f"{__name__}.spline:Spline",
    }
