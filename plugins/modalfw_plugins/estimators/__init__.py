"""Estimators: frequency, damping and their uncertainty."""

from typing import TYPE_CHECKING

from modalfw import hookimpl
from modalfw_plugins.lazy import lazy

if TYPE_CHECKING:
    from modalfw.stages import Factory


@hookimpl
def modalfw_estimators() -> "dict[str, Factory]":
    return {
        "likelihood": lazy(__name__, "likelihood.estimator:Likelihood"),
        "peak-rdt": lazy(__name__, "peak_rdt:PeakRdt"),
        "none": lazy(__name__, "none:KeepValues"),
    }
