"""The default estimator: each mode is isolated by a spatial filter and fitted by maximum likelihood."""
