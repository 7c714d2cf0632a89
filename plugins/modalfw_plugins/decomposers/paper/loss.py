"""The published loss, as weights on loss plugins, and the one term that differs from the default plugins'."""

import torch
from torch import Tensor

from modalfw.learning import Prediction
from modalfw.ops import orthogonality_loss, without_padding

TRANSFORM_LENGTH = 1024


def published_weights(independence: bool) -> dict[str, float]:
    weight = float(independence)
    return {"reconstruction": 10.0, "modal-orthogonality": weight, "paper-spectral-independence": weight}


class PaperSpectralIndependence:
    """mean((corr(|rfft(Q, n=1024)|) - I)²): `spectral-independence` on the first 1,024 samples, as published."""

    def __call__(self, prediction: Prediction) -> Tensor:
        responses = without_padding(prediction.responses, prediction.mode_counts, prediction.lengths)
        spectra = torch.fft.rfft(responses, n=TRANSFORM_LENGTH).abs()
        return orthogonality_loss(spectra, mode_counts=prediction.mode_counts)
