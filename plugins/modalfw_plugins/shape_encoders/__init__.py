"""Shape encoders: mode shapes on all nodes."""

from modalfw import hookimpl


@hookimpl
def modalfw_shape_encoders() -> dict[str, str]:
    return {
        "graphsage": f"{__name__}.graphsage.encoder:GraphSageEncoder",
        "none": f"{__name__}.none:KeepImputed",
        "paper": f"{__name__}.paper:PaperShapes",
    }
