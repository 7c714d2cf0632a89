"""Fixed-base modes, from the transfer between the measured ground motion and the structure."""
