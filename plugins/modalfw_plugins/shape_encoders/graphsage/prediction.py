"""The network's answer to a batch of examples, in the form that the losses take.

The hidden sensors' signals are the sum of the identified modes. Their responses are uncorrelated, so in a basis of
those responses the signals shrink from T samples to one a mode, and the responses to a diagonal. With e a mode's mean
squared error at the hidden sensors, the reconstruction loss is then proportional to

    sum over modes of e / (e + floor)^p

where the denominator carries no gradient. This is iteratively reweighted least squares: with p near 1 it descends
nearly the sum of ln e, so that neither a strong mode nor a hopeless one drowns the rest.
"""

from collections.abc import Sequence

import torch

from modalfw.learning import Example, Prediction, padded_batch
from modalfw_plugins.shape_encoders.graphsage.network import ShapeNetwork
from modalfw_plugins.shape_encoders.graphsage.posterior import gains_at

_ERROR_FLOOR, _REWEIGHTING_POWER = 5e-5, 0.9  # chosen: floor and p


def predict_hidden(network: ShapeNetwork, examples: Sequence[Example]) -> Prediction:
    """The hidden sensors' signals, and the network's shapes at those sensors."""
    device = next(network.parameters()).device
    batch = padded_batch(examples, device)
    coefficients, gains, *_ = network(batch)
    by_model = torch.einsum("bmhr,bhrs->bmhs", coefficients, batch["at_hidden"])
    shapes = (by_model * gains_at(gains, batch["hidden_joints"])).sum(2) * batch["amplitudes"].unsqueeze(2)
    modes, hidden = torch.tensor([example["hidden_values"].shape for example in examples], device=device).T.contiguous()
    errors = (shapes.detach() - batch["hidden_values"]).square().sum(2) / hidden.unsqueeze(1)
    weights = (errors + _ERROR_FLOOR) ** (-_REWEIGHTING_POWER / 2)
    target = batch["hidden_values"] * weights.unsqueeze(2)
    return Prediction(
        shapes.mT,
        torch.diag_embed(weights),
        target.mT,
        node_counts=hidden,
        mode_counts=modes,
        lengths=modes,
        frequencies_hz=batch["frequencies_hz"],
        damping_ratios=batch["damping_ratios"],
        positions=batch["positions"],
        directions=batch["directions"],
    )
