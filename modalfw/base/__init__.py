"""Plumbing that knows nothing of modes."""
