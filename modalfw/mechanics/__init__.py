"""Structures as graphs and elastic models."""
