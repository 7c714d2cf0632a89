"""The gates' effect on the modal sum, in the form that the losses take."""

from collections.abc import Sequence

import torch

from modalfw.learning import Example, Prediction, padded_batch
from modalfw_plugins.decomposers.set_transformer.network import GateNetwork


def predict(network: GateNetwork, examples: Sequence[Example]) -> Prediction:
    """A shut gate takes its pole out of the sum, and swaps its response for noise, which is like no other response.

    So reconstruction opens the gates of poles that carry signal, and the independence terms shut those of copies.
    """
    device = next(network.parameters()).device
    batch = padded_batch(examples, device)
    sizes = torch.tensor(
        [(*example["shapes"].shape, example["target"].shape[1]) for example in examples], device=device
    )
    node_counts, mode_counts, lengths = sizes.T.contiguous()
    present = torch.arange(batch["support"].shape[1], device=device) < mode_counts[:, None]
    logits = network(batch["features"], batch["relations"], present)
    gates = logits.sigmoid()
    return Prediction(
        shapes=batch["shapes"] * gates[:, None],
        responses=torch.lerp(batch["dither"], batch["responses"], gates[..., None]),
        target=batch["target"],
        node_counts=node_counts,
        mode_counts=mode_counts,
        lengths=lengths,
        fs=batch["fs"],
        frequencies_hz=batch["frequencies_hz"],
        damping_ratios=batch["damping_ratios"],
        positions=batch.get("positions"),
        directions=batch.get("directions"),
        extras={"gate_logits": logits, "support": batch["support"], "gate_weights": batch["weights"]},
    )
