"""The modal sum should rebuild the measured signals."""

from torch import Tensor

from modalfw.learning import Prediction
from modalfw.ops import reconstruction_loss


class Reconstruction:
    """mean((Φ Q - X)²), for shapes Φ [B,N,P], responses Q [B,P,T] and the measured target X [B,N,T]."""

    def __call__(self, prediction: Prediction) -> Tensor:
        return reconstruction_loss(
            prediction.shapes,
            prediction.responses,
            prediction.target,
            node_counts=prediction.node_counts,
            mode_counts=prediction.mode_counts,
            lengths=prediction.lengths,
            upstream=prediction.loss_weight,
        )
