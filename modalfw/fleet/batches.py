"""Records in batches for the workers, and what becomes of a batch whose worker dies."""

import pickle
import time
from collections import Counter, deque
from collections.abc import Iterator
from functools import lru_cache

from modalfw.fleet.job import Job, Outcome, Task

_MOST_RECORDS, _MOST_BYTES = 100, 64 * 2**20
_SENT_A_SECOND = 5e6  # bytes; a batch lasts long enough that sending the job with it costs little
_DEATHS_ALONE = 2  # a record runs with no other after this many, so that the next is surely its own doing


def run_batch(packed_job: bytes, tasks: list[Task]) -> tuple[list[Outcome], float]:
    """On a worker: the outcomes, and the seconds that they took."""
    job = _started(packed_job)
    began = time.perf_counter()
    return [job.run(task) for task in tasks], time.perf_counter() - began


@lru_cache(maxsize=2)
def _started(packed_job: bytes) -> Job:
    job = pickle.loads(packed_job)
    job.start()  # so that a plugin which this worker lacks ends the run, and is told once
    return job


class Batches:
    """Scheduling costs milliseconds, as a small record does, so batches grow until each takes about a second."""

    def __init__(self, tasks: Iterator[Task], records: int, job_bytes: int) -> None:
        self._tasks, self._records = tasks, records
        self._seconds = max(1.0, job_bytes / _SENT_A_SECOND)
        self._most_records, self._most_bytes = 1, _MOST_BYTES
        self._upcoming = next(tasks, None)
        self._suspects: deque[Task] = deque()
        self._deaths: Counter[int] = Counter()

    def __bool__(self) -> bool:
        return bool(self._upcoming or self._suspects)

    def take(self, running: list[list[Task]], slots: int) -> list[Task]:
        """The next batch; empty if none should start beside those `running`."""
        if len(running) >= 2 * slots or any(self._is_alone(batch[0]) for batch in running):
            return []
        if self._suspects:
            return [] if running and self._is_alone(self._suspects[0]) else [self._suspects.popleft()]
        batch: list[Task] = []
        size = 0
        while task := self._upcoming:
            share = (self._records - task.index + len(batch)) / (3 * slots)  # small at the end, so all finish together
            size += task.size
            if batch and (len(batch) >= min(self._most_records, share) or size > self._most_bytes):
                break
            batch.append(task)
            self._upcoming = next(self._tasks, None)
        return batch

    def finished(self, batch: list[Task], seconds: float) -> None:
        growth = min(self._seconds / max(seconds, 1e-6), 4)
        self._most_records = min(max(round(growth * len(batch)), 1), _MOST_RECORDS)
        self._most_bytes = min(round(2 * growth * sum(task.size for task in batch)), _MOST_BYTES)

    def lost(self, batch: list[Task]) -> Iterator[Outcome]:
        """Each record is tried again by itself. One that kills its worker when nothing else runs has failed."""
        for task in batch:
            if self._is_alone(task):
                yield Outcome(task, error="It killed each worker that took it, probably for lack of memory.")
            else:
                self._deaths[task.index] += 1
                self._suspects.append(task)

    def _is_alone(self, task: Task) -> bool:
        return self._deaths[task.index] >= _DEATHS_ALONE
