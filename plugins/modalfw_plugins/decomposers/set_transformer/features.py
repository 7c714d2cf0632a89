"""The network's inputs: each measure squeezed to about -2 to 2.

The numbers here only set ranges. They are chosen, and stored weights depend on them, so they never change.
"""

from collections.abc import Callable, Mapping

import numpy as np

from modalfw import mac
from modalfw_plugins.decomposers.set_transformer.candidates import WINDOW_EDGES, Candidates

Scaling = Callable[[np.ndarray], np.ndarray]


def _logged(least: float, most: float, middle: float = 1.0, unit: float = 2.0) -> Scaling:
    return lambda values: np.log(np.minimum(np.maximum(values, least), most) / middle) / unit


def _near_one(values: np.ndarray) -> np.ndarray:
    return -np.log(1.02 - values) - 1


OF_POLE: Mapping[str, Scaling] = {
    "damping": lambda ratio: np.arcsinh(ratio / 0.003) - 2,
    "sharpness": lambda ratio: np.arcsinh(ratio) - 2,
    "deviation": lambda ratio: np.log(np.maximum(ratio, 1e-5)) / 2 + 3,
    "reach": lambda bins: np.log(np.minimum(bins, 100)) - 1.5,
    "significance": lambda ratio: np.log(ratio + 0.05),
    "purity": lambda share: np.log(share + 1e-3),
    "collinearity": lambda share: -np.log(1.003 - share) / 2 - 1,
    "shift": lambda reaches: np.log(reaches + 0.01) / 2 + 1,
    "likeness": lambda share: -np.log(1.001 - share) / 2 - 2,
    "strength": lambda ratio: np.log(np.minimum(ratio, 1e3) + 0.1) / 2,
    "share": lambda share: np.log(share + 1e-4) / 2,
    "crowding": lambda share: 4 * share - 1,
    "contrast": lambda nats: np.minimum(nats, 6) / 2,
    "height": lambda share: share**4,
    "sensors": lambda count: 2 / np.sqrt(count) - 1,
    "concentration": lambda share: 2 * share - 1,
    "along": _logged(1e-4, 1e3),
    "in all": _logged(1e-4, 1e3),
}
OF_LOAD: Mapping[str, Scaling] = {
    **{f"novelty {count}": _logged(1e-3, 1, 0.1) for count in (1, 2, 3, 5)},
    **{f"{rank} persistence": _logged(0.02, 1e3, 4, 1.5) for rank in ("least", "usual", "most", "overall")},
    "radial share": lambda share: 8 * share - 4,
    "bandwidth": _logged(0.03, 4, 0.6, 0.7),
    "kurtosis": lambda ratio: np.log(np.clip(ratio - 0.9, 0.1, 30)),
    "flank kurtosis": lambda ratio: np.log(np.clip(ratio - 0.9, 0.1, 30)),
    "with flanks": lambda slope: 2 * np.clip(slope, -0.5, 1.5) - 1,
    **dict.fromkeys(["locking", "passing locking", "leading", "steadiness"], _near_one),
    "over leader": _logged(1e-4, 30, 0.1),
}
POLE_FEATURES = len(OF_POLE) + 2 * (len(WINDOW_EDGES) - 2)  # the two spectra have a value for each window
LOAD_FEATURES = len(OF_LOAD)
RELATIONS = 6


def features(found: Candidates) -> np.ndarray:
    """[P, POLE_FEATURES + LOAD_FEATURES]"""
    return np.column_stack([scale(found.measures[name]) for name, scale in {**OF_POLE, **OF_LOAD}.items()])


def relations(found: Candidates) -> np.ndarray:
    """[P, P, RELATIONS] how alike two poles' shapes are, and how far apart they lie in widths and in octaves."""
    likeness = np.minimum(mac(found.shapes, found.shapes), 1) * (found.shapes.shape[1] > 1)
    octaves = np.log2(found.cycles[:, None] / found.cycles)
    reach = np.maximum(np.abs(found.damping) + found.deviation, 0.5 / found.cycles)
    nearness = 1 / (1 + (octaves * np.log(2) / (reach[:, None] + reach) / 2) ** 2)
    parts = likeness, likeness**8, nearness, nearness * likeness, np.exp(-2 * np.abs(octaves)), np.tanh(8 * octaves)
    return np.stack(parts, -1)
