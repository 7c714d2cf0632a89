"""Estimators: frequency, damping and their uncertainty."""

from modalfw import hookimpl


@hookimpl
def modalfw_estimators() -> dict[str, str]:
    return {
        "likelihood": f"{__name__}.likelihood.estimator:Likelihood",
        "peak-rdt": f"{__name__}.peak_rdt:PeakRdt",
        "none": f"{__name__}.none:KeepValues",
    }
