"""The Set Transformer that gates candidates (Lee et al., ICML 2019), with attention biased by how two poles relate.

    a[i, j] = softmax over j of (q[i] · k[j] / √d + b(r[i, j])),    x[i] += W Σ_j a[i, j] (v[j], r[i, j])

It departs from the source in the relations r, a null key that lets a pole attend to nothing, and normalising first.

The modules only hold the weights. The arithmetic is written once for both torch and NumPy: training needs the first,
and on a few dozen poles the second takes a quarter of the time.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import special
from torch import Tensor, nn

from modalfw_plugins.decomposers.set_transformer.features import LOAD_FEATURES, POLE_FEATURES, RELATIONS

_WIDTH, _HEADS, _LAYERS = 48, 4, 2  # chosen
_BIAS_GAIN = 4  # chosen, so that the relations steer attention from the first steps of training


class _Arithmetic(NamedTuple):
    library: Any  # torch or numpy
    normal_cdf: Callable[[Any], Any]
    weights: Mapping[str, Any]

    def linear(self, name: str, values: Any) -> Any:
        return values @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def norm(self, name: str, values: Any) -> Any:
        centred = values - values.sum(-1)[..., None] / _WIDTH
        scale = ((centred * centred).sum(-1)[..., None] / _WIDTH + 1e-5) ** -0.5
        return centred * scale * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def gelu(self, values: Any) -> Any:
        return values * self.normal_cdf(values)

    def attend(self, name: str, poles: Any, related: Any, hidden: Any) -> Any:
        """Each pole attends to the others, or to nothing, and hears both what they are and how they relate to it."""
        projected = self.linear(f"{name}.project", self.norm(f"{name}.norm", poles))
        heads = projected.reshape(*poles.shape[:2], 3 * _HEADS, -1).swapaxes(1, 2)
        query, key, value = (heads[:, part * _HEADS : (part + 1) * _HEADS] for part in range(3))
        bias = self.linear(f"{name}.bias", related).swapaxes(1, 3).swapaxes(2, 3)
        scores = query @ key.swapaxes(2, 3) * query.shape[-1] ** -0.5 + _BIAS_GAIN * bias + hidden
        top = self.library.amax(scores, -1)[..., None].clip(0)  # the null key scores 0
        odds = self.library.exp(scores - top)
        attention = odds / (odds.sum(-1)[..., None] + self.library.exp(-top))
        heard = self.library.concatenate([(attention @ value).swapaxes(1, 2), attention.swapaxes(1, 2) @ related], -1)
        poles = poles + self.linear(f"{name}.merge", heard.reshape(*poles.shape[:2], -1))
        fed = self.gelu(self.linear(f"{name}.feed.1", self.norm(f"{name}.feed.0", poles)))
        return poles + self.linear(f"{name}.feed.3", fed)

    def log_odds(self, features: Any, related: Any, hidden: Any) -> Any:
        """[B,P] from [B,P,F], [B,P,P,RELATIONS], and [B,1,P,P] that is -inf where a pole may not look and else 0."""
        of_load = features[..., POLE_FEATURES:] @ self.weights["forcing.weight"].T
        poles = self.linear("embed.2", self.gelu(self.linear("embed.0", features[..., :POLE_FEATURES]) + of_load))
        for layer in range(_LAYERS):
            poles = self.attend(f"layers.{layer}", poles, related, hidden)
        return self.linear("gate.1", self.norm("gate.0", poles))[..., 0]


def _attention_weights() -> nn.Module:
    return nn.ModuleDict(
        {
            "norm": nn.LayerNorm(_WIDTH),
            "project": nn.Linear(_WIDTH, 3 * _WIDTH),
            "bias": nn.Linear(RELATIONS, _HEADS),
            "merge": nn.Linear(_WIDTH + _HEADS * RELATIONS, _WIDTH),
            "feed": nn.ModuleDict(
                {"0": nn.LayerNorm(_WIDTH), "1": nn.Linear(_WIDTH, 2 * _WIDTH), "3": nn.Linear(2 * _WIDTH, _WIDTH)}
            ),
        }
    )


class GateNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.ModuleDict({"0": nn.Linear(POLE_FEATURES, _WIDTH), "2": nn.Linear(_WIDTH, _WIDTH)})
        self.layers = nn.ModuleList(_attention_weights() for _ in range(_LAYERS))
        self.gate = nn.ModuleList([nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 1)])
        self.forcing = nn.Linear(LOAD_FEATURES, _WIDTH, bias=False)  # last, since checkpoints number the weights
        self._views: tuple[int | None, dict[str, np.ndarray]] = None, {}
        self.register_load_state_dict_pre_hook(_complete_weights)

    def forward(self, features: Tensor, related: Tensor, present: Tensor) -> Tensor:
        """[B,P] the log odds that each pole is a mode. `present` [B,P] is False for padding."""
        unseen = ~present[:, None, None] | torch.eye(present.shape[1], dtype=torch.bool, device=present.device)
        arithmetic = _Arithmetic(torch, torch.special.ndtr, dict(self.named_parameters()))
        return arithmetic.log_odds(features, related, torch.where(unseen, -torch.inf, 0.0).to(features.dtype))

    def beliefs(self, features: np.ndarray, related: np.ndarray) -> np.ndarray:
        """[P] the chance that each pole of one record is a mode."""
        place = self.forcing.weight.data_ptr() if self.forcing.weight.is_cpu else None
        if place is None or self._views[0] != place:  # on the CPU they share the weights' memory, and follow training
            self._views = place, {name: weight.detach().cpu().numpy() for name, weight in self.named_parameters()}
        inputs = features[None], related[None], np.diag(np.full(len(features), -np.inf))
        arithmetic = _Arithmetic(np, special.ndtr, self._views[1])
        return special.expit(arithmetic.log_odds(*(part.astype(np.float32) for part in inputs))[0])


def _complete_weights(network: GateNetwork, stored: dict[str, Tensor], prefix: str, *rest: object) -> None:
    """Models of version 0.1 saw no evidence on the load. With zeros for it, they judge as they did."""
    stored.setdefault(f"{prefix}forcing.weight", torch.zeros_like(network.forcing.weight))
