"""Structures as graphs and elastic models."""

from modalfw.mechanics.graph import Graph, graph_of, supports
from modalfw.mechanics.nominal import Model, nominal_models

__all__ = ["Graph", "Model", "graph_of", "nominal_models", "supports"]
