"""Structures as graphs and elastic models."""

from modalfw.mechanics.graph import Graph, graph_of, supports
from modalfw.mechanics.locating import locate_change
from modalfw.mechanics.nominal import Model, nominal_models

__all__ = ["Graph", "Model", "graph_of", "locate_change", "nominal_models", "supports"]
