"""A gate should be open for the poles that more data bear out."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from modalfw.learning import Prediction


class LikelihoodSupport:
    """Cross-entropy between `extras["gate_logits"]` and `extras["support"]`, weighted by `extras["gate_weights"]`.

    All three are [B,P]. The support of a pole found in a part of a record is 1 if the likelihood of the whole record
    has a resonance there, and 0 if not. The weight is zero for padding, and where the whole record leaves doubt.
    """

    def __call__(self, prediction: Prediction) -> Tensor:
        logits, support, weights = prediction.require("gate_logits", "support", "gate_weights")
        losses = binary_cross_entropy_with_logits(logits, support, weights, reduction="none")
        return (losses.sum(1) / weights.sum(1).clamp(min=1)).mean()
