"""Monitoring: each mode followed through a series of records, and judged against a healthy baseline."""

from modalfw.studies.tracking.run import Tracking, track
from modalfw.studies.tracking.trends import Alert, Trend

__all__ = ["Alert", "Tracking", "Trend", "track"]
