"""Losses: physics that trains the networks without labels."""

from modalfw import hookimpl


@hookimpl
def modalfw_losses() -> dict[str, str]:
    return {
        "reconstruction": f"{__name__}.reconstruction:Reconstruction",
        "modal-orthogonality": f"{__name__}.independence:ModalOrthogonality",
        "spectral-independence": f"{__name__}.independence:SpectralIndependence",
        "likelihood-support": f"{__name__}.support:LikelihoodSupport",
        "resonance": f"{__name__}.elastic:Resonance",
        "plain-sections": f"{__name__}.elastic:PlainSections",
        "paper-spectral-independence": "modalfw_plugins.decomposers.paper.loss:PaperSpectralIndependence",
    }
