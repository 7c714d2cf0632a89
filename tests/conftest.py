import os
from types import SimpleNamespace

import pytest

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers fill the cores, so threads of theirs would only wait for them
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder."""
    from modalfw.cli import main  # after the limits above, which NumPy reads as it loads

    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, out=out, err=err)

    return run
