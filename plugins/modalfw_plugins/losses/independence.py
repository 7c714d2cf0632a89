"""The modal responses Q [B,P,T] should be independent, in time and in frequency."""

import torch
from torch import Tensor

from modalfw.learning import Prediction
from modalfw.ops import check_batch, checked_counts, orthogonality_loss, without_padding


class ModalOrthogonality:
    """mean((corr(Q) - I)²). This is the correlation of the responses, not the orthogonality of shapes in the mass."""

    def __call__(self, prediction: Prediction) -> Tensor:
        return orthogonality_loss(prediction.responses, mode_counts=prediction.mode_counts, lengths=prediction.lengths)


class SpectralIndependence:
    """mean((corr(|rfft(Q)|) - I)²): two responses should not share a peak.

    Each record is transformed at its own length, so its loss does not depend on the padding of its batch.
    """

    def __call__(self, prediction: Prediction) -> Tensor:
        responses = prediction.responses
        check_batch("responses", "[B,P,T]", responses)
        mode_counts = checked_counts("mode_counts", prediction.mode_counts, responses, 1)
        lengths = checked_counts("lengths", prediction.lengths, responses, 2)
        if not responses.numel():
            return orthogonality_loss(responses)
        responses = without_padding(
            responses.to(torch.promote_types(responses.dtype, torch.float32)), mode_counts, None
        )
        if lengths is None:
            return orthogonality_loss(torch.fft.rfft(responses).abs(), mode_counts=mode_counts)

        # Records of one length share a transform. Sorting and splitting them keeps backward to one pass over the batch.
        lengths, order = lengths.clamp(1, responses.shape[2]).sort(stable=True)
        distinct, sizes = lengths.unique_consecutive(return_counts=True)
        bins = responses.shape[2] // 2 + 1
        spectra = [
            torch.nn.functional.pad(torch.fft.rfft(group, n=length).abs(), (0, bins - length // 2 - 1))
            for length, group in zip(distinct.tolist(), responses[order].split(sizes.tolist()), strict=True)
        ]
        mode_counts = None if mode_counts is None else mode_counts[order]
        return orthogonality_loss(torch.cat(spectra), mode_counts=mode_counts, lengths=lengths // 2 + 1)
