"""Reading a stabilisation diagram: poles that recur over the model orders are clustered into modes.

The clustering is hierarchical, as in Magalhães, Cunha and Caetano, "Online automatic identification of the modal
parameters of a long span arch bridge", 2009. Here the linkage is the average, and the distance also counts damping:

    d = sqrt(ln(f1 / f2)^2 + (a (zeta1 - zeta2))^2) + b (1 - MAC)

A cluster gives its median frequency and damping, and the first singular vector of its shapes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from modalfw import Mode, mac

_RADIUS = 0.02  # chosen: the largest d at which clusters join
_DAMPING_WEIGHT, _SHAPE_WEIGHT = 0.5, 0.1  # chosen: a and b


@dataclass(frozen=True)
class Poles:
    order: np.ndarray  # [K] the model that each comes from
    frequency_hz: np.ndarray  # [K]
    damping_ratio: np.ndarray  # [K]
    shapes: np.ndarray  # [K, R] complex


def clustered(poles: Poles, orders: int, to_sensors: np.ndarray) -> list[Mode]:
    """One mode for each cluster. Its `confidence` is the share of the orders that have a pole in it."""
    if len(poles.order) < 2:
        return []
    distance = np.hypot(_gaps(np.log(poles.frequency_hz)), _DAMPING_WEIGHT * _gaps(poles.damping_ratio))
    distance += _SHAPE_WEIGHT * np.abs(1 - mac(poles.shapes, poles.shapes))
    labels = fcluster(linkage(squareform(distance, checks=False), "average"), _RADIUS, "distance")
    modes = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        # A high order may split a mode in two; then the pole nearest the cluster's middle stands for that order.
        members = members[np.argsort(distance[np.ix_(members, members)].sum(1))]
        members = members[np.unique(poles.order[members], return_index=True)[1]]
        shapes = poles.shapes[members] / np.linalg.norm(poles.shapes[members], axis=1, keepdims=True)
        modes.append(
            Mode(
                float(np.median(poles.frequency_hz[members])),
                float(np.median(poles.damping_ratio[members])),
                to_sensors @ np.linalg.svd(shapes, full_matrices=False)[2][0],
                confidence=len(members) / orders,
            )
        )
    return modes


def _gaps(values: np.ndarray) -> np.ndarray:
    return np.abs(np.subtract.outer(values, values))
