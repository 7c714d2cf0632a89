"""Arguments for tests of the commands."""

QUICK = "--decomposer ssi --estimator none --shape-encoder none"
