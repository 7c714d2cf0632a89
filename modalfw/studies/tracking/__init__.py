"""Monitoring: each mode followed through a series of records, and judged against a healthy baseline.

    files, tables ─intake→ observations ─following→ tracks ─judging→ alerts and trends ─folder, report→ files

`run` is the face of it, and `analysis` drives the monitor. `storage` lets a stored run go on from where it was.
"""

from modalfw.studies.tracking.alerts import Alert
from modalfw.studies.tracking.judging.history import Trend
from modalfw.studies.tracking.run import Tracking, track

__all__ = ["Alert", "Tracking", "Trend", "track"]
