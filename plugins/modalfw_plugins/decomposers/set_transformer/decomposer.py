"""The `set-transformer` plugin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from modalfw import Decomposition, Rejected, Setup, Signals, option
from modalfw.learning import Example, Prediction
from modalfw.weights import load_network
from modalfw_plugins.decomposers.set_transformer.candidates import Candidates, propose
from modalfw_plugins.decomposers.set_transformer.features import features, relations
from modalfw_plugins.decomposers.set_transformer.network import GateNetwork
from modalfw_plugins.decomposers.set_transformer.verdicts import likely_overtones, passes_limits, pooled, reasons, tones

SHIPPED = Path(__file__).with_name("set-transformer.safetensors")


@dataclass(frozen=True)
class Options:
    # Tuned. It is under a half, since the estimator can still drop a mode but never add one.
    gate: float = option(0.25, "The least confidence of a mode. Lower it to see doubtful ones.", least=0, most=1)
    rule: Literal["network", "threshold"] = option("network", "threshold judges by fixed limits on the features.")
    teacher: str = option("likelihood", "The estimator whose verdicts on whole records train the gates.")


class SetTransformerDecomposer:
    def __init__(self, setup: Setup) -> None:
        options = setup.parse(Options)
        self.rule, self.gate, self.teacher = options.rule, options.gate, setup.start("estimator", options.teacher)
        self.network = load_network(GateNetwork, setup.name, setup, SHIPPED)
        self.loss_weights = {
            "likelihood-support": 1.0,
            "reconstruction": 0.1,
            "modal-orthogonality": 1.0,
            "spectral-independence": 1.0,
        }

    def decompose(self, signals: Signals) -> Decomposition:
        found = propose(signals)
        if not found:
            return Decomposition()
        beliefs, leaders = pooled(found, self.beliefs(found), self.gate)
        proposed, modes, rejected = found.modes(signals), [], []
        passed = (beliefs >= self.gate) & ~likely_overtones(found, beliefs)
        for index, (mode, reason) in enumerate(zip(proposed, reasons(found), strict=True)):
            belief, leader = float(beliefs[index]), leaders[index]
            if passed[index]:
                modes.append(replace(mode, damping_ratio=max(mode.damping_ratio, 1e-6), confidence=belief))
                continue
            if passed[leader]:
                reason = f"a lesser pole of the resonance at {proposed[leader].frequency_hz:.4g} Hz"
            rejected.append(Rejected.of(mode, f"{reason} (confidence {belief:.2f})"))
        harmonics = found.cycles[tones(found) & ~passed & ~passed[leaders]] / signals.duration_s
        return Decomposition(tuple(modes), tuple(rejected), tuple(harmonics.tolist()))

    def beliefs(self, found: Candidates) -> np.ndarray:
        """[P] from 0 to 1."""
        if self.rule == "threshold":
            return passes_limits(found).astype(float)
        device = next(self.network.parameters()).device
        with torch.no_grad():
            own, related = (
                torch.tensor(x[None], dtype=torch.float32, device=device) for x in (features(found), relations(found))
            )
            present = torch.ones(1, len(found), dtype=torch.bool, device=device)
            return self.network(own, related, present)[0].sigmoid().cpu().numpy()

    def examples(
        self, signals: Signals, find_modes: Callable[[Signals], Decomposition], rng: np.random.Generator
    ) -> list[Example]:
        from modalfw_plugins.decomposers.set_transformer.examples import make_examples
        from modalfw_plugins.decomposers.set_transformer.support import supported_modes

        return make_examples(signals, supported_modes(signals, self.teacher), rng)

    def predict(self, examples: Sequence[Example]) -> Prediction:
        from modalfw_plugins.decomposers.set_transformer.prediction import predict

        return predict(self.network, examples)
