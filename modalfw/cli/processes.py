"""Running a command in several processes of this machine, which meet at a file that only their user can reach."""

import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from modalfw.base.errors import ClusterError, InputError, cause_of
from modalfw.cli.output import EXPECTED_ERRORS, UNUSABLE

MEETING = "MODALFW_MEETING_FILE"  # the environment variable that names it
_GRACE_S = 10  # chosen: for the first process to report, after another has failed
_INTERRUPTED = 130


def run_together(command: Callable[[], None], size: int) -> int:
    """The exit status of the first process. If any fails, all end, and the cause is raised once."""
    from multiprocessing import connection, get_context

    with TemporaryDirectory() as folder:
        team = [get_context("spawn").Process(target=_run, args=(command, rank, size, folder)) for rank in range(size)]
        try:
            for process in team:
                process.start()
            while (alive := [one for one in team if one.is_alive()]) and not any(one.exitcode for one in team):
                connection.wait([one.sentinel for one in alive])
            team[0].join(_GRACE_S)
            statuses = [one.exitcode for one in team]
        finally:
            for process in (one for one in team if one.is_alive()):
                process.kill()
                process.join()
        if killed := [-status for status in statuses if status and status < 0]:
            raise ClusterError(f"A training process was ended by signal {killed[0]}; go on with --resume.")
        for cause in (*sorted(Path(folder).glob("cause-*")), *sorted(Path(folder).glob("effect-*"))):
            raise InputError(cause.read_text(encoding="utf-8"))
    return UNUSABLE if statuses[0] is None else statuses[0]


def _run(command: Callable[[], None], rank: int, size: int, folder: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}
    os.environ.update({key: str(value) for key, value in place.items()} | {MEETING: str(Path(folder, "meeting"))})
    status = 0
    try:
        command()
    except typer.Exit as ending:
        status = ending.exit_code
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except EXPECTED_ERRORS as error:
        kind = "effect" if isinstance(error, ClusterError) else "cause"
        Path(folder, f"{kind}-{rank}").write_text(cause_of(error), encoding="utf-8", errors="backslashreplace")
        status = UNUSABLE
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # a thread of Gloo's that still holds a tensor aborts an interpreter that is shutting down


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(UNUSABLE)
