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

INSTANTS = 512  # at which each analytic signal is sampled, evenly through the record
_STRETCHES = 16
_RANKS = {"least": 2, "usual": 8, "most": 13}  # among the stretches
_BODY, _FLANK, _FLANK_WIDTH = 4.0, 5.5, 2.5  # in reaches: the body's edge, and the flanks' middle and half-width
_LEAST_REACH = 2.0  # a narrower window would not tell the stretches apart
_NEIGHBOURS = (1, 2, 3, 5)
_MOST_ORDER = 12
_ORDER_LEEWAY = 1.5  # reaches, by which an overtone may miss its multiple
_FINER = 3  # frequencies a bin, in the search for a constant one
_FAINT = 1e-4  # power of a unit shape, below which what is left of it spans nothing
_TINY = 1e-20


def analytic_signals(rows: np.ndarray, first_bin: int, centres: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """[P, 3, INSTANTS] of each peak in its row of a spectrum [P,K]: its body z, the derivative of z, and its flanks.

    Folding a spectrum modulo N and transforming it gives the signal at N instants exactly, however wide the band.
    """
    folded = np.zeros((len(rows), 3, INSTANTS), np.complex64)
    reach = np.maximum(reach, _LEAST_REACH)
    ends = np.ceil(centres[:, None] + reach[:, None] * (_FLANK + _FLANK_WIDTH) * [-1, 1]).astype(int)
    ends = ends.clip(first_bin, first_bin + rows.shape[1])
    for own, row, centre, width, (low, high) in zip(folded, rows, centres, reach, ends.tolist(), strict=True):
        away = np.arange(low - centre, high - centre - 0.5, dtype=np.float32) / np.float32(width)
        body = np.maximum(1 - (away / _BODY) ** 2, 0) ** 2
        flanks = np.maximum(1 - ((np.abs(away) - _FLANK) / _FLANK_WIDTH) ** 2, 0)
        windows = np.array([body, body * away, flanks * np.sqrt(body @ body / (flanks @ flanks + _TINY))])
        skipped = low % INSTANTS
        padded = np.zeros((3, -(-(skipped + high - low) // INSTANTS) * INSTANTS), np.complex64)
        np.multiply(windows, row[low - first_bin : high - first_bin], out=padded[:, skipped : skipped + high - low])
        padded.reshape(3, -1, INSTANTS).sum(1, out=own)
    return fft.ifft(folded, norm="ortho", overwrite_x=True)


def load_evidence(
    signals: np.ndarray, centres: np.ndarray, reach: np.ndarray, shapes: np.ndarray, strength: np.ndarray
) -> dict[str, np.ndarray]:
    """Measures [P] by name, for peaks with these `analytic_signals` and unit `shapes` [P,S]."""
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
    nearest = np.argsort(distance, axis=1)[:, : max(_NEIGHBOURS)]
    others = shapes[nearest] * np.isfinite(np.take_along_axis(distance, nearest, 1))[..., None]  # [P, K, S]
    rest, shares = shapes.copy(), []
    for step in range(nearest.shape[1]):
        axis = others[:, step] / np.sqrt((np.abs(others[:, step]) ** 2).sum(1, keepdims=True) + _FAINT)
        rest -= axis * (axis.conj() * rest).sum(1, keepdims=True)
        others = others - axis[:, None] * (others @ axis.conj()[..., None])
        shares.append((np.abs(rest) ** 2).sum(1))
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
    weighted /= np.abs(weighted).sum(1, keepdims=True) + _TINY
    turn = orders[led, leader, None].astype(np.float32) * np.angle(body[leader])
    sums = (weighted * (np.cos(turn) - 1j * np.sin(turn))).reshape(-1, _STRETCHES, INSTANTS // _STRETCHES).sum(2)
    found = {
        name: np.zeros(len(body)) for name in ("locking", "passing locking", "leading", "steadiness", "over leader")
    }
    found["locking"][led] = np.abs(sums.sum(1))
    found["passing locking"][led] = passing = np.abs(sums).sum(1)  # within stretches, as for one walker after another
    found["steadiness"][led] = np.abs(fft.fft(weighted, _FINER * INSTANTS)).max(1)  # against a constant frequency
    found["over leader"][led] = heights[led] / heights[leader]
    np.maximum.at(found["leading"], leader, passing)
    return found
