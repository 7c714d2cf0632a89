"""Losses: physics that trains the networks without labels."""

from typing import TYPE_CHECKING

from modalfw import hookimpl
from modalfw_plugins.lazy import lazy

if TYPE_CHECKING:
    from modalfw.stages import Factory


@hookimpl
def modalfw_losses() -> "dict[str, Factory]":
    return {
        "reconstruction": lazy(__name__, "reconstruction:Reconstruction"),
        "modal-orthogonality": lazy(__name__, "independence:ModalOrthogonality"),
        "spectral-independence": lazy(__name__, "independence:SpectralIndependence"),
        "likelihood-support": lazy(__name__, "support:LikelihoodSupport"),
        "paper-spectral-independence": lazy("modalfw_plugins.decomposers", "paper.loss:PaperSpectralIndependence"),
    }
