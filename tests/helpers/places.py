"""Where the tests find files."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "released"  # written by released versions, and never rewritten
MEASURED = ROOT.parent / "shared" / "data"

needs_measurements = pytest.mark.skipif(not MEASURED.exists(), reason="the measurements in ../shared/data are not here")
