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
from scipy import fft

from modalfw.dsp import unit_turns

_STRETCHES = 16
_RANKS = {"least": 2, "usual": 8, "most": 13}  # among the stretches
_NEIGHBOURS = (1, 2, 3, 5)
_MOST_ORDER = 12
_ORDER_LEEWAY = 1.5  # reaches, by which an overtone may miss its multiple
_FINER = 3  # frequencies a bin, in the search for a constant one
_FAINT = 1e-4  # power of a unit shape, below which what is left of it spans nothing
_TINY = 1e-20


def load_evidence(
    signals: np.ndarray, centres: np.ndarray, reach: np.ndarray, shapes: np.ndarray, strength: np.ndarray
) -> dict[str, np.ndarray]:
    """Measures [P] by name, for peaks with the `signals` of `peak_profiles` and unit `shapes` [P,S]."""
    heights = np.abs(signals[:, 0]).max(1) + _TINY
    signals = signals * (1 / heights)[:, None, None]
    body, slope = signals[:, 0], signals[:, 1]
    power, slope_power, flank_power = (signals.real**2 + signals.imag**2 + _TINY).transpose(1, 0, 2)
    peaks, flanks = (np.log(part.reshape(len(part), _STRETCHES, -1).mean(2)) for part in (power, flank_power))
    clearances = np.exp(np.sort(peaks - flanks))
    peaks -= peaks.mean(1, keepdims=True)
    return {
        **{f"novelty {count}": share for count, share in _novelties(centres, shapes, strength).items()},
        **{f"{name} persistence": clearances[:, rank] for name, rank in _RANKS.items()},
        "overall persistence": power.sum(1) / flank_power.sum(1),
        "radial share": ((slope * body.conj()).imag ** 2 / power).sum(1) / slope_power.sum(1),
        "bandwidth": slope_power.sum(1) / power.sum(1),  # the mean squared distance from the centre, in reaches
        "kurtosis": (power**2).mean(1) / power.mean(1) ** 2,  # 2 for a Gaussian signal, 1 for a steady amplitude
        "flank kurtosis": ((flank_power / flank_power.mean(1, keepdims=True)) ** 2).mean(1),
        "with flanks": (peaks * flanks).sum(1) / ((peaks**2).sum(1) + _FAINT),  # the slope of one level on the other
        **_locking(body, np.sqrt(power), heights, centres, reach),
    }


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


def _locking(
    body: np.ndarray, size: np.ndarray, heights: np.ndarray, centres: np.ndarray, reach: np.ndarray
) -> dict[str, np.ndarray]:
    """|Σ z |z₁| exp(-i k arg z₁)| / Σ |z| |z₁|, where the leader z₁ is the tallest peak near a whole fraction of z."""
    orders = np.rint(centres[:, None] / centres)
    near = np.abs(centres[:, None] - orders * centres) < _ORDER_LEEWAY * (reach[:, None] + orders * reach)
    near &= (orders > 1) & (orders <= _MOST_ORDER)
    led = np.flatnonzero(near.any(1))
    leader = (near[led] * heights).argmax(1)
    weighted = body[led] * size[leader]
    weighted *= 1 / ((size[led] * size[leader]).sum(1, keepdims=True) + _TINY)
    leaders, which = np.unique(leader, return_inverse=True)
    turns = unit_turns(-orders[led, leader, None].astype(np.float32) * np.angle(body[leaders])[which])
    sums = (weighted * turns).reshape(-1, _STRETCHES, body.shape[1] // _STRETCHES).sum(2)
    found = {
        name: np.zeros(len(body)) for name in ("locking", "passing locking", "leading", "steadiness", "over leader")
    }
    found["locking"][led] = np.abs(sums.sum(1))
    found["passing locking"][led] = passing = np.abs(sums).sum(1)  # within stretches, as for one walker after another
    found["steadiness"][led] = np.abs(fft.fft(weighted, _FINER * body.shape[1])).max(1)  # against a constant frequency
    found["over leader"][led] = heights[led] / heights[leader]
    np.maximum.at(found["leading"], leader, passing)
    return found
