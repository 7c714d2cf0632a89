"""Training the network of `doubts`, on whether each mode recurs in a long twin record. The numbers are chosen."""

import numpy as np
import torch

from modalfw import Engine, Mode
from modalfw.weights import seeded_network
from modalfw_plugins.estimators.likelihood.doubts import evidence, log_odds
from modalfw_plugins.estimators.likelihood.estimator import sorted_out
from modalfw_plugins.specimens import Specimen, paired

STRUCTURE_COUNT, _TWIN_SAMPLES = 4000, 72_000
_FIRST = 1_000_000  # past the structures that the gates have seen
_WIDTH, _STEPS, _BATCH, _RATE, _DECAY = 32, 4000, 512, 0.01, 0.4


def structure_examples(engine: Engine, seed: int, index: int) -> list[list[float]]:
    """Each mode's evidence, and last whether it recurs. One that the twin is not sure about teaches nothing."""
    specimen, rows = Specimen(engine, seed, _FIRST + index), []
    if not (twin := specimen.twin(_TWIN_SAMPLES)):
        return []
    known = sorted_out(twin, engine.decompose(twin))
    for signals, linear in specimen.records():
        fitted = sorted_out(signals, engine.decompose(signals)).fitted
        recurring, unsure = _recurring([mode for mode, _ in fitted], [mode for mode, _ in known.fitted], linear)
        rows += [[*evidence(*one), at in recurring] for at, one in enumerate(fitted) if at not in unsure]
    return rows


def _recurring(modes: list[Mode], known: list[Mode], linear: bool) -> tuple[set[int], set[int]]:
    """Within 1 % or a half-width, and a factor of two in damping; or within three deviations, up to 5 % and four."""
    if not modes or not known:
        return set(), set()
    own, other = (
        np.array([(m.frequency_hz, m.frequency_std_hz, m.damping_ratio, m.damping_std) for m in part]).T
        for part in (modes, known)
    )
    hz, hz_std, damping, std = own[..., None]
    near = np.abs(hz / other[0] - 1) < np.clip(np.maximum(other[2], 3 * hz_std / hz), 0.01 if linear else 0.03, 0.05)

    def alike(known_damping: np.ndarray) -> np.ndarray:
        factors = np.maximum(damping / known_damping, known_damping / damping)
        return (factors < 2) | ((factors < 4) & (np.abs(damping - known_damping) < 3 * std))

    sure, possible = alike(other[2]), alike(np.clip(damping, other[2] - 1.5 * other[3], other[2] + 1.5 * other[3]))
    pairs = paired(known, modes, 0.05, 0.7, np.where(near & possible, 0, np.inf).T)
    return {at for _, at in pairs}, {at for twin, at in pairs if not sure[at, twin]}


def trained(rows: np.ndarray, seed: int) -> dict[str, torch.Tensor]:
    measures, recurs = torch.tensor(rows[:, :-1], dtype=torch.float32), torch.tensor(rows[:, -1], dtype=torch.float32)
    usual, spread = measures[recurs > 0].median(0).values, measures.std(0) + 1e-3
    sizes = (len(usual), _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, 1)
    network = seeded_network(lambda: torch.nn.ModuleList(torch.nn.Linear(*size) for size in sizes), seed)
    weights, rng = dict(network.named_parameters()), np.random.default_rng(seed)
    optimizer = torch.optim.AdamW(weights.values(), _RATE, weight_decay=_DECAY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    for batch in torch.from_numpy(rng.integers(len(rows), size=(_STEPS, _BATCH))):
        odds = log_odds((measures[batch] - usual) / spread, weights, torch)
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(odds, recurs[batch]).backward()
        optimizer.step()
        schedule.step()
    return network.state_dict() | {"usual": usual, "spread": spread}
