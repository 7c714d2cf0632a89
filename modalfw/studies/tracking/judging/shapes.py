"""Whether the modes' shapes have left the baseline's, and whether one channel's gain explains that.

A shape is fitted by the baseline's shape of its mode, with those of close modes, which may mix into it. What is left
is tested at each sensor by the rules of `limits`. Shapes have an RMS of 1. Constants are chosen.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modalfw.studies.tracking.following.matching import CLOSE
from modalfw.studies.tracking.judging.limits import Limits, excess, fired, median_of
from modalfw.studies.tracking.judging.memory import HOLDING, REFERENCE, Memory

_USUAL_SCATTER, _USUAL_RECORDS = 0.06, 3  # from test to test; a long baseline outweighs it
_LEAST_BIAS = 0.015
_DRIFT = 0.06  # that a level may follow
_FIRST_RULE = 2  # only lasting changes count
_GAINS = np.geomspace(1e-3, 1e3, 41)
_SUSPECTS = 6  # channels whose gain is tried
_EXPLAINED = 0.8  # of the change, by one gain


class Gain(NamedTuple):
    sensor: int
    factor: float


@dataclass
class ShapeWatch:
    reference: np.ndarray  # [M,S]
    spans: list[np.ndarray]  # of each mode, [K,S]: its shape, or the space that it shares with close modes
    memory: Memory  # of the deviations, and their stated variances
    levels: np.ndarray  # [M,S]
    variances: np.ndarray  # [M,S] beyond the stated ones
    counts: np.ndarray  # [M,1]
    limits: Limits

    @classmethod
    def of(cls, shapes: np.ndarray, stds: np.ndarray, log_frequency: np.ndarray) -> "ShapeWatch":
        """From the baseline's [records, M, S]."""
        reference = np.array([_typical(one) for one in shapes.transpose(1, 0, 2)])
        spans = []
        for mode, gaps in enumerate(np.abs(log_frequency - log_frequency[:, None])):
            count = int((gaps < CLOSE).sum())
            span = (
                _leading(shapes[:, gaps < CLOSE].reshape(-1, shapes.shape[2]), count)
                if count > 1
                else reference[[mode]]
            )
            spans.append(np.nan_to_num(span))
        nothing = np.zeros(reference.shape)
        counts = np.isfinite(shapes).any(2).sum(0)[:, None].astype(float)
        watch = cls(reference, spans, Memory.of([shapes]), nothing, nothing + 1e-4, counts, Limits.of(reference.size))
        watch.memory = Memory.of(watch._deviations(shapes, stds))
        for _ in range(6):
            watch._learn(np.ones(len(reference), bool), 0)
        return watch

    def judge(self, shapes: np.ndarray, stds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[records, M] twice, as from `limits.fired`: at the full limits, and at those that keep an alert open."""
        first, (deviations, stated) = self.memory.add(self._deviations(shapes, stds))
        errors, spreads = (one.reshape(len(one), -1) for one in (deviations - self.levels, self._stds(stated)))
        limits = self.limits.at(errors < 0, spreads, _LEAST_BIAS**2 + spreads**2 / self._counts().ravel())
        limits[:_FIRST_RULE] = np.inf
        fires, holds = (np.abs(fired(errors, f * limits, first)).reshape(shapes.shape).max(2) for f in (1, HOLDING))
        return fires, holds

    def learn(self, flagged: np.ndarray, in_alert: np.ndarray) -> None:
        cleared, learning = self.memory.advance(flagged, in_alert)
        if cleared:
            self.counts += cleared * learning[:, None]
            self._learn(learning, cleared)

    def aligned(self, shapes: np.ndarray) -> np.ndarray:
        """Shapes [..., M, S] with the baseline's size and sign."""
        both = np.isfinite(shapes + self.reference)
        own, usual = np.where(both, shapes, 0), np.where(both, self.reference, 0)
        sizes = np.sqrt((usual**2).sum(-1) / ((own**2).sum(-1) + 1e-30))
        return shapes * np.copysign(np.where(sizes > 0, sizes, np.nan), (own * usual).sum(-1))[..., None]

    def mac(self, shapes: np.ndarray) -> np.ndarray:
        """[..., M] with the baseline's."""
        products = self.aligned(shapes) * self.reference
        sizes = np.where(np.isfinite(products), self.reference**2, 0).sum(-1)
        return np.minimum((np.nansum(products, -1) / np.where(sizes > 0, sizes, np.nan)) ** 2, 1)

    def gain(self, shapes: np.ndarray) -> Gain | None:
        """The one channel's gain that explains how these shapes [records, M, S] differ from the baseline's, if any."""
        modes, sensors = np.isfinite(self.reference).any(1).sum(), np.isfinite(self.reference).any(0).sum()
        if sensors < 2 or (modes < 2 and sensors < 4):
            return None
        noise = self.usual_stds() ** 2 * 1.6 / len(shapes) + _LEAST_BIAS**2  # derived: a median has pi / 2 of a mean's

        def misfits(sensor: int, factors: np.ndarray) -> np.ndarray:
            """[factors, S]"""
            mended = np.repeat(shapes[:, None], len(factors), 1)
            mended[..., sensor] /= factors[:, None]
            deviations = self._deviations(mended.reshape(-1, *shapes.shape[1:]))[0].reshape(mended.shape)
            return np.nansum((median_of(deviations) - self.levels) ** 2 / noise, 1)

        before, fits = misfits(0, np.ones(1))[0], []
        suspects = (
            np.argsort(-before)[:_SUSPECTS] if sensors > 2 else np.flatnonzero(np.isfinite(self.reference).any(0))[1:]
        )
        for sensor in suspects.tolist():
            factors = np.r_[_GAINS, -_GAINS]
            for width in (1.4, 1.04):
                factors = factors[misfits(sensor, factors).sum(1).argmin()] * np.geomspace(1 / width, width, 21)
            left = misfits(sensor, factors).sum(1)
            fits.append((float(left.min()), sensor, float(factors[left.argmin()])))
        left, sensor, factor = min(fits)
        chance = np.isfinite(self.reference).sum()
        return (
            Gain(sensor, factor)
            if left - chance < (1 - _EXPLAINED) * (before.sum() - chance) and left < before.sum() / 2
            else None
        )

    def usual_stds(self) -> np.ndarray:
        """[M,S] of one healthy record."""
        return self._stds(np.nan_to_num(median_of(self.memory.healthy()[1])))

    def _counts(self) -> np.ndarray:
        return np.broadcast_to(self.counts.clip(1, REFERENCE), self.reference.shape)

    def _stds(self, stated: np.ndarray) -> np.ndarray:
        usual = _USUAL_SCATTER**2 * _USUAL_RECORDS / (_USUAL_RECORDS + self.counts)
        return np.sqrt(self.variances + usual + stated)

    def _deviations(self, shapes: np.ndarray, stds: np.ndarray | None = None) -> list[np.ndarray]:
        """[records, M, S] twice: what the baseline's shapes leave, and its stated variance."""
        deviations, sizes = np.full(shapes.shape, np.nan), np.ones(shapes.shape[:2])
        for mode, span in enumerate(self.spans):
            seen = np.isfinite(shapes[:, mode] + self.reference[mode])
            usual, own = np.nan_to_num(self.reference[mode]), np.where(seen, shapes[:, mode], 0)
            gram = (seen[:, None] * span) @ span.T + 1e-6 * np.eye(len(span))
            amplitudes = np.linalg.solve(gram, (own @ span.T)[..., None])[..., 0]
            sizes[:, mode] = np.copysign(np.sqrt((own**2).sum(1) / (seen @ usual**2 + 1e-30)) + 1e-30, own @ usual)
            left = (own - amplitudes @ span) / sizes[:, mode, None]
            deviations[:, mode] = np.where(seen & (seen.sum(1, keepdims=True) > len(span)), left, np.nan)
        if stds is None:
            return [deviations]
        return [deviations, np.where(np.isfinite(deviations + stds), (stds / sizes[..., None]) ** 2, 0)]

    def _learn(self, learning: np.ndarray, passed: int) -> None:
        deviations, stated = self.memory.healthy()
        levels = np.nan_to_num(median_of(deviations)).clip(-_DRIFT, _DRIFT)
        self.levels = np.where(learning[:, None], levels, self.levels)
        errors, stds = deviations - self.levels, np.sqrt(self.variances + stated)
        wanted = self.variances * np.clip(excess(errors / stds) ** 2, 0.3, 8)
        self.variances = np.where(learning[:, None], wanted.clip(1e-5), self.variances)
        errors, stds = (one.reshape(len(one), -1) for one in (errors, self._stds(stated)))
        self.limits.learn(errors, stds, np.repeat(learning, self.reference.shape[1]), passed)


def _of_unit_length(shapes: np.ndarray) -> np.ndarray:
    known = np.nan_to_num(shapes)
    return known / (np.linalg.norm(known, axis=1, keepdims=True) + 1e-30)


def _leading(shapes: np.ndarray, count: int) -> np.ndarray:
    """[count, S] the principal directions of shapes [records, S]."""
    known = _of_unit_length(shapes)
    return np.linalg.eigh(known.T @ known)[1].T[-count:]


def _typical(shapes: np.ndarray) -> np.ndarray:
    """[S] the median of shapes [records, S] of any size and sign, with NaN at a sensor that most of them lack."""
    shapes = shapes[np.isfinite(shapes).any(1)]
    if not len(shapes):
        return np.full(shapes.shape[1], np.nan)
    known = _of_unit_length(shapes)
    signs = np.where(known @ _leading(shapes, 1).T < 0, -1, 1)
    typical = median_of(np.where(np.isfinite(shapes), signs * known, np.nan))
    typical[2 * np.isfinite(shapes).sum(0) < len(shapes)] = np.nan
    if np.isnan(typical).all():
        return typical
    return typical / np.copysign(np.sqrt(np.nanmean(typical**2)) + 1e-30, typical[np.nanargmax(np.abs(typical))])
