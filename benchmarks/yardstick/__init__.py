"""Simulated structures with known modes, a scorer, and two open tools to compare with. See README.md."""
