"""What an imputer and a shape encoder must do."""

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.mode import mac
from modalfw.pipeline.guards import checked_fields
from modalfw.pipeline.shapes import encoded
from modalfw.stages import Imputer, ShapeEncoder
from modalfw.testing.contract import Contract, require
from modalfw.testing.samples import SHAPES, beam_geometry, beam_modes

check_imputer = Contract("imputer")
check_shape_encoder = Contract("shape encoder")
_VALUES = np.random.default_rng(0).standard_normal((3, 4))


def _imputed(imputer: Imputer, geometry: Geometry, values: np.ndarray = _VALUES) -> np.ndarray:
    given = values.copy()
    fields = checked_fields(imputer.impute(geometry, given), len(values), geometry)
    require(np.array_equal(given, values), "it changed the values")
    return fields


def _renumbered(geometry: Geometry) -> tuple[Geometry, np.ndarray]:
    """The same structure with its nodes shuffled, and each node's new number."""
    order = np.random.default_rng(0).permutation(len(geometry.nodes))
    number = np.argsort(order)
    moved = {"edges": number[geometry.edges], "sensor_nodes": number[geometry.sensor_nodes]}
    return beam_geometry(nodes=geometry.nodes[order], fixed=geometry.fixed[order], **moved), number


@check_imputer.add
def keeps_the_measured_values(imputer: Imputer) -> None:
    geometry = beam_geometry()
    read_back = geometry.at_sensors(_imputed(imputer, geometry))
    require(np.allclose(read_back, _VALUES, atol=0.02), "the sensors do not read their own values")


@check_imputer.add
def is_linear(imputer: Imputer) -> None:
    geometry, mix = beam_geometry(), np.array([[2.0, -3.0, 0.5]])
    expected = np.tensordot(mix, _imputed(imputer, geometry), 1)
    require(np.allclose(_imputed(imputer, geometry, mix @ _VALUES), expected, atol=1e-4), "a sum spreads differently")


@check_imputer.add
def holds_the_supports(imputer: Imputer) -> None:
    geometry = beam_geometry()
    require(np.allclose(_imputed(imputer, geometry)[:, geometry.fixed], 0), "a restrained translation moves")


@check_imputer.add
def spreads_alike_in_any_node_order(imputer: Imputer) -> None:
    shuffled, number = _renumbered(beam_geometry())
    same = np.allclose(_imputed(imputer, shuffled)[:, number], _imputed(imputer, beam_geometry()), atol=1e-4)
    require(same, "the field depends on the nodes' numbers")


@check_imputer.add
def spreads_one_sensor_on_bare_nodes(imputer: Imputer) -> None:
    _imputed(imputer, beam_geometry(edges=None, fixed=None).pick([1]), _VALUES[:, :1])


def _encoded(encoder: ShapeEncoder, geometry: Geometry, imputed: np.ndarray = SHAPES) -> np.ndarray:
    """Shapes [3, N, 3], from an imputer that is given as perfect."""
    given = imputed.copy()
    modes = beam_modes(beam_geometry().pick(np.arange(len(geometry.sensor_nodes))))
    shapes = encoded(encoder, geometry, modes, given)[0]
    require(np.array_equal(given, imputed), "it changed the imputed shapes")
    return shapes


def _least_mac(first: np.ndarray, second: np.ndarray) -> float:
    return float(mac(first.reshape(len(first), -1), second.reshape(len(second), -1)).diagonal().min())


@check_shape_encoder.add
def gives_known_shapes(encoder: ShapeEncoder) -> None:
    likeness = _least_mac(_encoded(encoder, beam_geometry()), SHAPES)
    require(likeness > 0.95, f"a beam's shape has a MAC of {likeness:.2f}")


@check_shape_encoder.add
def encodes_alike_in_any_node_order(encoder: ShapeEncoder) -> None:
    shuffled, number = _renumbered(beam_geometry())
    shapes = _encoded(encoder, shuffled, SHAPES[:, np.argsort(number)])[:, number]
    require(_least_mac(shapes, _encoded(encoder, beam_geometry())) > 0.9999, "the shapes depend on the nodes' numbers")


@check_shape_encoder.add
def encodes_one_sensor_on_bare_nodes(encoder: ShapeEncoder) -> None:
    _encoded(encoder, beam_geometry(edges=None, fixed=None).pick([0]))


@check_shape_encoder.add
def repeats_itself(encoder: ShapeEncoder) -> None:
    first, second = (_encoded(encoder, beam_geometry()) for _ in range(2))
    require(np.allclose(first, second), "two calls gave different shapes")
