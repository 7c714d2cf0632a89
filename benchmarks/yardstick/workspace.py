"""The folder of one seed and count: records, truths, and each tool's results and CPU time."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .families import draw
from .survey import Arrays

Stored = dict[str, Any]  # a result or one of its modes, as JSON holds it


@dataclass(frozen=True)
class Workspace:
    folder: Path

    def write_records(self, family: str, seed: int, count: int) -> None:
        """FAMILY/NAME.npz and FAMILY.truth/NAME.npz, where they are not yet."""
        for index in range(count):
            paths = [self.folder / part / f"{family}-{index:04d}.npz" for part in (family, f"{family}.truth")]
            if not all(path.exists() for path in paths):
                for path, arrays in zip(paths, draw(family, seed, index), strict=True):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    unfinished = self.folder / "unfinished.npz"
                    np.savez(unfinished, **arrays)
                    unfinished.replace(path)

    def run(self, tool: str, family: str, identify: Callable[[Path, Path], None]) -> None:
        """Let `identify` turn each record's file into a result's. A first run, for start-up, is not timed."""
        print(f"{tool}: {family}", file=sys.stderr, flush=True)
        records, out = sorted((self.folder / family).glob("*.npz")), self.folder / tool / family
        self._time_file(tool, family).unlink(missing_ok=True)
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        identify(records[0], out / f"{records[0].stem}.json")
        start = time.process_time()
        for record in records:
            identify(record, out / f"{record.stem}.json")
        self._time_file(tool, family).write_text(str(1e3 * (time.process_time() - start) / len(records)))

    def has_run(self, tool: str, family: str) -> bool:
        return self._time_file(tool, family).exists()

    def cpu_ms(self, tool: str, family: str) -> float:
        return float(self._time_file(tool, family).read_text())

    def outcomes(self, tool: str, family: str) -> Iterator[tuple[Arrays, Stored | None]]:
        """Each record's truth, and the tool's result if it gave one."""
        for path in sorted((self.folder / f"{family}.truth").glob("*.npz")):
            result = self.folder / tool / family / f"{path.stem}.json"
            yield dict(np.load(path)), json.loads(result.read_bytes()) if result.exists() else None

    def _time_file(self, tool: str, family: str) -> Path:
        return self.folder / tool / f"{family}.cpu_ms"
