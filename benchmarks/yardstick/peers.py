"""pyOMA2 and KOMA, run in their own environment: python -m benchmarks.yardstick.peers TOOL FOLDER FAMILY...

Both use covariance-driven SSI and cluster its stable poles. Each has one rule for its settings, tuned on the textbook
families, and sees neither the truth nor which channels are the ground's. A spline takes their shapes to all nodes.
"""

import json
import logging
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from koma import clustering, oma
from pyoma2.algorithms import SSI
from pyoma2.algorithms.data.run_params import Clustering, Step1, Step2, Step3
from pyoma2.setup import SingleSetup
from scipy import interpolate, signal

from .survey import Arrays
from .workspace import Stored, Workspace

Found = list[tuple[float, float, np.ndarray]]  # each mode's frequency in Hz, damping ratio and shape at the sensors

LEAST_DAMPING, MOST_DAMPING = 0.002, 0.1  # less is a machine's hum, and more is no structural mode
SHORT_SAMPLES = 4000  # in shorter records, poles scatter more
KEPT_ENERGY, KEPT_BAND, MOST_DECIMATION = 0.999, 0.8, 4  # that share of the energy stays in this share of the band
FLAT = 1e-6  # points span no axis along which their extent is a smaller share of the largest


def prepared(record: Arrays) -> tuple[np.ndarray, float]:
    """The signals and their rate: detrended, of unit size, and decimated where the top of the band holds nothing."""
    data, fs = signal.detrend(record["acceleration"].astype(float), axis=0), float(record["fs"])
    data /= data.std()
    energy = np.cumsum(signal.periodogram(data, window=("tukey", 0.1), axis=0)[1].sum(1))
    factor = min(MOST_DECIMATION, int(KEPT_BAND * len(energy) / np.searchsorted(energy, KEPT_ENERGY * energy[-1])))
    return (signal.decimate(data, factor, ftype="fir", axis=0), fs / factor) if factor > 1 else (data, fs)


def pyoma2(data: np.ndarray, fs: float) -> Found:
    """Hierarchical clustering; each cluster gives its medoid."""
    block_rows, top_order, order_step, least_share = 30, 80, 4, 0.25
    top_order = min(top_order, (block_rows - 1) * data.shape[1])
    stable = {"err_fn": 0.01, "err_xi": 0.1, "err_phi": 0.02}
    if len(data) < SHORT_SAMPLES:
        stable |= {"err_xi": 0.2, "err_phi": 0.05}
    limits = {"xi_max": MOST_DAMPING, "mpc_lim": 0.7, "mpd_lim": None, "CoV_max": None}
    ssi = SSI(name="ssi", method="cov", br=block_rows, ordmax=top_order, step=order_step, hc=limits)
    setup = SingleSetup(data, fs)
    setup.add_algorithms(ssi)
    setup.run_all()
    least_poles = int(least_share * top_order / order_step)
    steps = (
        Step1(hc=False, sc=True, sc_dict=stable),
        Step2(distance=["dfn", "dMAC"], algo="hierarc", linkage="average", dc=0.2, min_size=least_poles),
        Step3(post_proc=["1xorder", "min_size"], merge_dist=0.0, select="medoid"),
    )
    ssi.add_clustering(Clustering(name="modes", steps=steps))
    try:
        ssi.run_clustering("modes")
    except (ValueError, IndexError):  # its way of saying that no pole is stable
        return []
    result = ssi.result.clustering_results["modes"]
    return list(zip(result.Fn, result.Xi, result.Phi.T, strict=True)) if np.ndim(result.Fn) else []


def koma(data: np.ndarray, fs: float) -> Found:
    """HDBSCAN; each cluster gives its median."""
    settings = (45, 40, 2, 0.5, 9) if len(data) < SHORT_SAMPLES else (20, 108, 4, 0.4, 10)
    block_rows, top_order, order_step, least_share, neighbours = settings
    orders = np.arange(order_step, min(top_order, (block_rows - 1) * data.shape[1]) + 1, order_step)
    poles = oma.covssi(data, fs, block_rows, orders, showinfo=False)
    criteria, valid = {"freq": 0.02, "damping": 0.4, "mac": 0.05}, {"damping": (LEAST_DAMPING, MOST_DAMPING)}
    stable = oma.find_stable_poles(*poles, 1, stabcrit=criteria, valid_range=valid)[:3]
    if len(stable[0]) <= neighbours:
        return []
    clusterer = clustering.PoleClusterer(*stable, neighbours, len(orders) // 4, scaling={"mac": 1, "omega_n": 1})
    dampings, omegas, shapes, *_ = clustering.group_clusters(*clusterer.postprocess())
    return [
        (np.median(omega) / (2 * np.pi), np.median(damping), np.median(shape.real, axis=1))
        for damping, omega, shape in zip(dampings, omegas, shapes, strict=True)
        if len(omega) >= int(least_share * len(orders))
    ]


def real_shape(shape: np.ndarray) -> np.ndarray:
    """The complex shape, turned so that its real part is largest."""
    shape = (shape * np.exp(-0.5j * np.angle(shape @ shape))).real
    return shape / np.abs(shape).max()


def spline(points: np.ndarray, values: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Cubic radial basis functions in the space that the points span, or linear ones where those are singular."""
    centre = points.mean(0)
    _, extent, axes = np.linalg.svd(points - centre, full_matrices=False)
    axes = axes[extent >= FLAT * extent[0]].T
    try:
        fit = interpolate.RBFInterpolator((points - centre) @ axes, values, kernel="cubic")
    except (ValueError, np.linalg.LinAlgError):
        fit = interpolate.RBFInterpolator((points - centre) @ axes, values, kernel="linear")
    return fit((nodes - centre) @ axes)


def full_shapes(record: Arrays, sensor_shapes: np.ndarray) -> np.ndarray:
    """[M, S] at the sensors to [M, N, 3], through the sensors and the supports, one direction at a time."""
    nodes, directions = record["nodes"], record["sensor_directions"]
    shapes = np.zeros((len(sensor_shapes), len(nodes), 3))
    along = np.abs(directions).argmax(1)
    for axis in np.unique(along):
        channels, values = along == axis, np.zeros((len(nodes), len(sensor_shapes)))
        values[record["sensor_nodes"][channels]] = (sensor_shapes[:, channels] / directions[channels, axis]).T
        known = np.union1d(record["sensor_nodes"][channels], np.flatnonzero(record["fixed"][:, axis]))
        shapes[..., axis] = spline(nodes[known], values[known], nodes).T
    return shapes


def stored_modes(record: Arrays, found: Found) -> list[Stored]:
    found = sorted((mode for mode in found if mode[1] > LEAST_DAMPING), key=lambda mode: mode[0])
    if not found:
        return []
    shapes = np.array([real_shape(shape) for *_, shape in found])
    full = full_shapes(record, shapes).tolist() if "nodes" in record else [None] * len(found)
    return [
        {"frequency_hz": float(hz), "damping_ratio": float(zeta), "sensor_shape": own.tolist(), "shape": on_nodes}
        for (hz, zeta, _), own, on_nodes in zip(found, shapes, full, strict=True)
    ]


def identify(tool: str, record_file: Path, result_file: Path) -> None:
    record = dict(np.load(record_file))
    found = {"pyoma2": pyoma2, "koma": koma}[tool](*prepared(record))
    result_file.write_text(json.dumps({"modes": stored_modes(record, found)}))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    tool, folder, *families = sys.argv[1:]
    for family in families:
        Workspace(Path(folder)).run(tool, family, partial(identify, tool))
