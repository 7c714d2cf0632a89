"""Identifying samples as they arrive."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from modalfw.base.arrays import checked_rate, read_only, real_array
from modalfw.base.errors import InputError
from modalfw.base.size_limits import check_size
from modalfw.data.provenance import describe_record
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.data.signals import MIN_SAMPLES
from modalfw.io.windows import Windowing
from modalfw.pipeline.engine import Engine


class Stream:
    """Takes chunks [samples, channels] of any length, and gives a result for each window. It holds one window.

    A new window starts every `step_s` seconds, by default where the last one ends. `fields` are the other arguments
    of `Record`, such as `channel_names`, `start_time` and the geometry. One thread at a time may use a stream.
    """

    def __init__(
        self,
        fs: float,
        window_s: float,
        *,
        step_s: float | None = None,
        engine: Engine | None = None,
        name: str = "stream",
        **fields: Any,
    ) -> None:
        self._windowing = Windowing(window_s, checked_rate(fs))
        if step_s is not None and not 1 / self._windowing.fs <= step_s <= window_s:
            raise InputError(f"The step must lie between one sample and the window's {window_s:g} s, not {step_s!r}.")
        self._step = round(step_s * self._windowing.fs) if step_s else self._windowing.length
        self._engine, self._fields = engine or Engine(), {"name": name, **fields}
        self._template: Record | None = None
        self._rows = np.empty((0, 0))  # the channels, then the temperature
        self._first = self._filled = self._reported = 0  # counts of samples

    def feed(self, chunk: Any, temperature: Any = None) -> list[Result]:
        """The results of the windows that this chunk completes. NaN marks a missing sample.

        `temperature` is one reading for the chunk, or one for each sample. A refused chunk leaves the stream as it was.
        """
        samples = real_array("A chunk", chunk)
        if not samples.size:
            return []
        samples = self._checked(samples, getattr(chunk, "columns", None))
        readings = real_array("temperature", np.nan if temperature is None else temperature).ravel()
        if len(readings) not in (1, len(samples)):
            raise InputError(f"There are {len(readings)} temperatures for a chunk of {len(samples)} samples.")
        readings, results, taken = np.broadcast_to(readings, len(samples)), [], 0
        while taken < len(samples):
            space = self._rows[self._filled :][: len(samples) - taken]
            space[:, :-1], space[:, -1] = samples[taken : taken + len(space)], readings[taken : taken + len(space)]
            taken, self._filled = taken + len(space), self._filled + len(space)
            if self._filled == len(self._rows):
                results.append(self._identify(advance=self._step))
        return results

    def flush(self) -> list[Result]:
        """The result of what is left, if that is at least half a window and partly new. The stream may then go on."""
        if self._first + self._filled > self._reported and self._filled >= self._windowing.least:
            return [self._identify(advance=self._filled)]
        return []

    def results(self, chunks: Iterable[Any]) -> Iterator[Result]:
        """Feed every chunk and then flush, yielding each result as soon as there is one."""
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.flush()

    def _checked(self, samples: np.ndarray, columns: Any) -> np.ndarray:
        if samples.ndim not in (1, 2):
            raise InputError(f"A chunk must have shape [samples, channels], not {list(samples.shape)}.")
        samples = samples.reshape(len(samples), -1)
        if self._template is None:
            check_size(self._windowing.length * samples.shape[1])
            blank = np.zeros((max(MIN_SAMPLES, samples.shape[1]), 1), np.float32)
            fields = {"channel_names": columns, **self._fields}
            self._template = Record(
                np.broadcast_to(blank, (len(blank), samples.shape[1])), self._windowing.fs, **fields
            )
            self._rows = np.empty((self._windowing.length, samples.shape[1] + 1))
        names = self._template.channel_names
        if samples.shape[1] != len(names):
            raise InputError(f"The stream has {len(names)} channels, but this chunk has shape {list(samples.shape)}.")
        given = [] if columns is None else list(map(str, columns))
        if set(given) == set(names):
            return samples[:, [given.index(name) for name in names]]
        if given and "channel_names" not in self._fields:
            raise InputError(f"The stream has the channels {', '.join(names)}, but this chunk has {', '.join(given)}.")
        return samples

    def _identify(self, advance: int) -> Result:
        """A window that cannot be used, as when the logger was off, has no modes and a warning that says why."""
        assert self._template
        rows = self._rows[: self._filled]
        record = self._template.replace(
            acceleration=read_only(rows[:, :-1].copy()),
            temperature=rows[:, -1] if np.isfinite(rows[:, -1]).any() else self._template.temperature,
            **self._windowing.labels(self._template.name, self._template.start_time, self._first),
        )
        self._reported = self._first + self._filled
        self._first, self._filled = self._first + advance, self._filled - advance
        self._rows[: self._filled] = rows[advance:]
        try:
            return self._engine.identify(record)
        except InputError as error:
            source, produced_by = describe_record(record), self._engine.produced_by
            return Result((), (), (), (str(error),), None, source, produced_by, record, record.geometry)

    def __repr__(self) -> str:
        return f"<Stream {self._fields['name']!r}: {self._filled} of {self._windowing.length} samples in the window>"
