"""Evidence on whether a spectral peak belongs to the structure or to its load.

A response is Y(f) = H(f) F(f), and a fit to Y alone finds the peaks of F as readily as the poles of H. They differ:

- Novelty. Away from a pole, H(f) is a sum over the modes nearby, so a forced peak has no shape of its own: it lies in
  the span of its neighbours.
- Persistence. A mode amplifies whatever load there is, so it stands over its flanks in every stretch of time.
- Radial share. Under a random load, a mode's analytic signal z(t) is circular Gaussian, and half of the power of dz/dt
  is along z. A walker or a rotor keeps its amplitude while its phase wanders, so it has less. A decay has more.
- Locking. The k-th overtone or order of a motion z₁ has k times its phase, so z conj(z₁)ᵏ holds still. Two decays that
  merely lie near a whole ratio seem locked too, but each follows a constant frequency even better.

Frequencies are in FFT bins. A peak's `reach` is its half-width, or its uncertainty if that is larger. Every constant
here is chosen, not tuned: the network weighs the outcomes.
"""

import numpy as np

from modalfw.dsp import peak_histories

_NEIGHBOURS = (1, 2, 3, 5)
_FAINT = 1e-4  # power of a unit shape, below which what is left of it spans nothing


def load_evidence(
    signals: np.ndarray, centres: np.ndarray, reach: np.ndarray, shapes: np.ndarray, strength: np.ndarray
) -> dict[str, np.ndarray]:
    """Measures [P] by name, for peaks with the `signals` of `peak_profiles` and unit `shapes` [P,S]."""
    novelties = {f"novelty {count}": share for count, share in _novelties(centres, shapes, strength).items()}
    return novelties | peak_histories(signals, centres, reach)


def _novelties(centres: np.ndarray, shapes: np.ndarray, strength: np.ndarray) -> dict[int, np.ndarray]:
    """By their number, the share [P] of each shape outside the span of its nearest stronger ones (Gram-Schmidt)."""
    distance = np.where(strength > strength[:, None], np.abs(np.log(centres[:, None] / centres)), np.inf)
    nearest, own = distance.argsort(1)[:, : max(_NEIGHBOURS)], np.arange(len(shapes))[:, None]
    rows = np.concatenate([shapes[nearest] * (distance[own, nearest] < np.inf)[..., None], shapes[:, None]], 1)
    products, shares = rows @ rows.conj().swapaxes(1, 2), []  # [P, K + 1, K + 1]
    for _ in range(nearest.shape[1]):
        size, along = products[:, :1, :1].real, products[:, 1:, :1]
        share = (size + 2 * _FAINT) / (size + _FAINT) ** 2  # that an axis of not quite unit length takes out
        products = products[:, 1:, 1:] - along * share * products[:, :1, 1:]
        shares.append(products[:, -1, -1].real)
    return {count: shares[min(count, len(shares)) - 1] for count in _NEIGHBOURS}
