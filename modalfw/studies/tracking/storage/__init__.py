"""Keeping a run, so that an addition touches only its end."""
