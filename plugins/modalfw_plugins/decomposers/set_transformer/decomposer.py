"""The `set-transformer` plugin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np

from modalfw import Decomposition, Rejected, Setup, Signals, option
from modalfw.learning import Example, Prediction
from modalfw.stages import Estimator
from modalfw.weights import load_network
from modalfw_plugins.decomposers.set_transformer.candidates import Candidates, propose
from modalfw_plugins.decomposers.set_transformer.features import features, relations
from modalfw_plugins.decomposers.set_transformer.network import GateNetwork
from modalfw_plugins.decomposers.set_transformer.verdicts import (
    likely_overtones,
    objections,
    passes_limits,
    pooled,
    reason,
    signs_of_load,
    tones,
)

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
        self.rule, self.gate = options.rule, options.gate
        self._start_teacher = partial(setup.start, "estimator", options.teacher)
        self.network = load_network(GateNetwork, setup.name, setup, SHIPPED)
        self.loss_weights = {
            "likelihood-support": 1.0,
            "reconstruction": 0.1,
            "modal-orthogonality": 1.0,
            "spectral-independence": 1.0,
        }

    @cached_property
    def teacher(self) -> Estimator:
        """Only training needs it."""
        return self._start_teacher()

    def decompose(self, signals: Signals) -> Decomposition:
        found = propose(signals)
        if not found:
            return Decomposition()
        beliefs, leaders = pooled(found, self.beliefs(found), self.gate)
        proposed, modes, rejected = found.modes(signals), [], []
        passed = (beliefs >= self.gate) & ~likely_overtones(found, beliefs)
        signs, against = signs_of_load(found), objections(found)
        for index, (mode, belief, leader) in enumerate(zip(proposed, beliefs.tolist(), leaders.tolist(), strict=True)):
            if passed[index]:
                modes.append(replace(mode, damping_ratio=max(mode.damping_ratio, 1e-6), confidence=belief))
                continue
            if passed[leader]:
                why = f"a lesser pole of the resonance at {proposed[leader].frequency_hz:.4g} Hz"
            else:
                why = reason(against[index].tolist(), signs[index].tolist())
            rejected.append(Rejected.of(mode, f"{why} (confidence {belief:.2f})"))
        harmonics = found.cycles[tones(found, signs) & ~passed & ~passed[leaders]] / signals.duration_s
        return Decomposition(tuple(modes), tuple(rejected), tuple(harmonics.tolist()))

    def beliefs(self, found: Candidates) -> np.ndarray:
        """[P] from 0 to 1."""
        if self.rule == "threshold":
            return passes_limits(found).astype(float)
        return self.network.beliefs(features(found), relations(found))

    def examples(
        self, signals: Signals, find_modes: Callable[[Signals], Decomposition], rng: np.random.Generator
    ) -> list[Example]:
        from modalfw_plugins.decomposers.set_transformer.examples import make_examples
        from modalfw_plugins.decomposers.set_transformer.support import supported_modes

        return make_examples(signals, supported_modes(signals, self.teacher), rng)

    def predict(self, examples: Sequence[Example]) -> Prediction:
        from modalfw_plugins.decomposers.set_transformer.prediction import predict

        return predict(self.network, examples)
