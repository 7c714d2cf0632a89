"""Finding the nodes of one set of modes among those of another, by position or by number.

Positions outrank numbers, since a model is seldom numbered as a survey is. Where the positions do not meet as they
are, other units are tried; then another origin, if the two fill boxes of one size; then other axes, if the nodes of
equal number are the same figure turned (Kabsch, Acta Cryst. A32, 1976).
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modalfw.base.errors import InputError
from modalfw.io.modes.mode_set import Nodes

if TYPE_CHECKING:
    from scipy.spatial import KDTree

_METRES = np.array([1, 1e-3, 1e-2, 0.0254, 0.3048])
_SCALES = [1.0, *(1 / _METRES[1:]), *_METRES[1:], 25.4, 1 / 25.4]
# All chosen, and as shares of the size of the nodes that are looked for.
_REACH = 0.02  # a node is found within this
_SAME = 2e-4  # it coincides, as far as positions are written
_LONGEST_CHORD = 0.26  # it may lie between two nodes this far apart
_NEIGHBOURS = 8  # those that may end such a chord
_TRIED = 200  # nodes that judge a frame
_NEARLY_ALL = 0.9  # of those nodes
_SAME_SIZE = 0.1  # in the log of two sizes


class Frame(NamedTuple):
    """Takes a position p to scale * p @ turn + shift."""

    scale: float = 1.0
    shift: np.ndarray = np.zeros(3)
    turn: np.ndarray = np.eye(3)

    def of(self, points: np.ndarray) -> np.ndarray:
        return self.scale * points @ self.turn + self.shift


class NodeMatch(NamedTuple):
    """Each node lies a share of the way from the other set's node `near` to its node `far`."""

    by: str
    near: np.ndarray  # [N] -1 if it was not found
    far: np.ndarray
    share: np.ndarray
    turn: np.ndarray = np.eye(3)  # takes a direction to the other's axes, as in `Frame`


def match_nodes(
    own: Nodes, other: Nodes, between: bool, by: str | None, tolerance: float | None, notes: list[str]
) -> NodeMatch:
    """`between` allows places between the other's nodes, and is for a model. `tolerance` is in the unit of `own`."""
    placed = own.positions is not None and other.positions is not None
    if by == "position" and not placed:
        raise InputError("Nodes can be matched by position only if both sides have positions.")
    if placed and by != "number":
        return _by_position(own, other, between, tolerance, notes)
    if own.names is None or other.names is None:
        first = 0 if any(nodes.names is not None and "0" in nodes.names for nodes in (own, other)) else 1
        notes.append(f"The geometry's nodes have no numbers, so they were counted from {first} to match the other's.")
        own, other = (_counted(nodes, first) for nodes in (own, other))
    namesakes = _namesakes(own, other)
    return NodeMatch("number", namesakes, namesakes, np.zeros(len(namesakes)))


def box_text(nodes: Nodes) -> str:
    assert nodes.positions is not None
    corners = (", ".join(f"{part + 0:.4g}" for part in end) for end in (nodes.positions.min(0), nodes.positions.max(0)))
    return "({}) to ({})".format(*corners) + " m" * nodes.in_metres


def _counted(nodes: Nodes, first: int) -> Nodes:
    if nodes.names is not None or nodes.positions is None:
        return nodes
    return nodes._replace(names=np.arange(first, first + len(nodes.positions)).astype(str))


def _namesakes(own: Nodes, other: Nodes) -> np.ndarray:
    assert own.names is not None and other.names is not None
    order = other.names.argsort()
    rows = order[other.names.searchsorted(own.names, sorter=order).clip(max=len(order) - 1)]
    return np.where(other.names[rows] == own.names, rows, -1)


def _by_position(own: Nodes, other: Nodes, between: bool, tolerance: float | None, notes: list[str]) -> NodeMatch:
    from scipy.spatial import KDTree

    assert own.positions is not None and other.positions is not None
    tree, size = KDTree(other.positions, balanced_tree=False), own.size or other.size or 1.0
    reach = _REACH * size if tolerance is None else max(tolerance, 1e-9 * size)
    namesakes = _namesakes(_counted(own, 1), _counted(other, 1))
    sample = own.positions[:: len(own.positions) // _TRIED + 1]

    def fit(frame: Frame) -> tuple[float, bool, float]:
        """The share of the nodes that it finds, whether they coincide, and how far the two sizes then differ."""
        *_, share, gaps = _located(tree, frame.of(sample), frame.scale * size, frame.scale * reach, between)
        exact = ((gaps <= frame.scale * size * _SAME) & (share == 0)).mean() > _NEARLY_ALL
        return (gaps <= frame.scale * reach).mean(), exact, abs(np.log(frame.scale * size / (other.size or size)))

    def standing(frame: Frame) -> tuple[float, ...]:
        """Shrunk far enough, any nodes lie on a fine mesh, so another unit needs a reason."""
        found, exact, misfit = fit(frame)
        needed = plain_found <= 0.5 and (not stated or frame.scale in (1e-3, 1e3))
        if frame.scale != 1 and not (found > 0.5 and (exact or misfit < _SAME_SIZE or needed)):
            return (0,)
        return found, exact, misfit < _SAME_SIZE, frame.scale == 1, -misfit

    frame, stated = Frame(), own.in_metres and other.in_metres
    plain_found, _, plain_misfit = fit(frame)
    if not (stated and plain_found > (_NEARLY_ALL if between else 0.5)):
        frame = max(_frames(own, other, namesakes, reach), key=standing)
    points, size, reach = frame.of(own.positions), frame.scale * size, frame.scale * reach
    near, far, share, gaps = _located(tree, points, size, reach, between)
    if own.names is not None and other.names is not None:
        apart = np.where(namesakes < 0, np.nan, np.linalg.norm(other.positions[namesakes] - points, axis=1))
        twins = apart <= gaps + _SAME * size  # of nodes that coincide, as at a hinge, the one of the same number
        near[twins], share[twins] = namesakes[twins], 0
        if (moved := np.flatnonzero(apart > reach)).size:
            notes.append(
                f"{len(moved)} of the node numbers that both sides have, such as {own.names[moved[0]]}, "
                "are at different places; nodes were matched by position."
            )
    near[gaps > reach] = -1
    if not between:  # a sensor that was not there is not taken for its neighbour
        nearest = np.full(len(other.positions) + 1, np.inf)
        np.minimum.at(nearest, near, gaps)
        near[gaps > nearest[near] + _SAME * size] = -1
    if frame.scale != 1:
        factor = max(frame.scale, 1 / frame.scale)
        notes.append(f"The two sides' positions differ in unit, by a factor of {factor:.4g}, which was allowed for.")
    elif not stated and plain_misfit > np.log(2):
        notes.append(f"Took one unit for nodes from {box_text(own)} and from {box_text(other)}; a file states none.")
    if not np.allclose(frame.turn, np.eye(3)):
        notes.append("The two sides have different axes; nodes of equal number gave the turn, and shapes were turned.")
    elif frame.shift.any():
        notes.append("The two sides have different origins, and were moved onto each other.")
    return NodeMatch("position", near, far, share, frame.turn)


def _frames(own: Nodes, other: Nodes, namesakes: np.ndarray, reach: float) -> Iterator[Frame]:
    """The plainest first, since that wins a tie."""
    assert own.positions is not None and other.positions is not None
    yield from map(Frame, _SCALES if own.size and other.size else [1.0])
    for scale in _SCALES:
        low, high = (ends(other.positions, 0) - scale * ends(own.positions, 0) for ends in (np.min, np.max))
        if own.size and np.abs(high - low).max() <= scale * reach < np.abs(high + low).max() / 2:
            yield Frame(scale, (high + low) / 2)
    if (known := namesakes >= 0).sum() > 2:
        ours, theirs = own.positions[known], other.positions[namesakes[known]]
        covariance = (ours - ours.mean(0)).T @ (theirs - theirs.mean(0))
        left, _, right = np.linalg.svd(covariance + 1e-9 * np.abs(covariance).max() * np.eye(3))  # the least turn
        turn = left * [1, 1, np.sign(np.linalg.det(left @ right))] @ right
        turn = np.eye(3) if np.allclose(turn, np.eye(3), atol=_REACH) else turn
        for scale in _SCALES:
            frame = Frame(scale, theirs.mean(0) - scale * ours.mean(0) @ turn, turn)
            if np.linalg.norm(frame.of(ours) - theirs, axis=1).max() <= scale * reach:
                yield frame


def _located(
    tree: "KDTree", points: np.ndarray, size: float, reach: float, between: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The parts of a `NodeMatch`, and each point's distance from that place."""
    longest = _LONGEST_CHORD * size
    gaps, near = tree.query(points, distance_upper_bound=reach + longest)
    near = near.clip(max=tree.n - 1)
    far, share = near.copy(), np.zeros(len(points))
    if between and tree.n > 1 and (rows := np.flatnonzero(np.isfinite(gaps) & (gaps > _SAME * size))).size:
        others = tree.query(points[rows], range(2, min(_NEIGHBOURS + 1, tree.n) + 1))[1]
        start = tree.data[near[rows], None]
        chords, offsets = tree.data[others] - start, points[rows, None] - start
        squares = (chords**2).sum(-1)
        shares = ((chords * offsets).sum(-1) / np.where(squares > 0, squares, 1)).clip(0, 1) * (squares <= longest**2)
        distances = np.linalg.norm(offsets - shares[..., None] * chords, axis=-1)
        best = np.arange(len(rows)), (distances + _SAME * np.sqrt(squares)).argmin(1)  # the shorter of two in line
        far[rows], share[rows], gaps[rows] = others[best], shares[best], distances[best]
    return near, far, share, gaps
