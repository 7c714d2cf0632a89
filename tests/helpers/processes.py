"""Helpers for tests that start processes."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

PATIENCE_S = 240


def install(folder, module, source):
    """Make a module look like an installed plugin to processes that have `folder` on their path."""
    info = folder / f"{module}-1.0.dist-info"
    info.mkdir(parents=True)
    (folder / f"{module}.py").write_text(source)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[modalfw]\n{module} = {module}\n")


@contextmanager
def started(module, arguments, **settings):
    """Run `python -m module`, and leave neither it nor its children behind."""
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | settings
    with subprocess.Popen([sys.executable, "-m", module, *arguments.split()], **settings) as process:
        try:
            yield process
        finally:
            for member in family(process) if process.poll() is None else ():
                with suppress(psutil.NoSuchProcess):
                    member.kill()


def family(process):
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


def listening_hosts(process):
    sockets = []
    for member in family(process):
        with suppress(psutil.Error):  # it has just ended
            sockets += member.net_connections("tcp")
    return {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN}


def eventually(condition, process):
    """The first true value of `condition()`, which must come while the process runs."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value
