import sys
import threading

import pytest

from modalfw.base import atomic_files
from modalfw.base.atomic_files import atomic_write


@pytest.fixture
def held(tmp_path):
    (tmp_path / "modes.csv").write_bytes(b"old")
    with (tmp_path / "modes.csv").open("rb") as reader:
        yield reader


def test_a_file_that_is_open_for_a_moment_is_replaced(tmp_path, held):
    with atomic_write(held.name) as file:
        file.write(b"new")
        threading.Timer(0.1, held.close).start()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows refuses to replace an open file")
def test_a_file_that_stays_open_is_named_and_kept(tmp_path, held, monkeypatch):
    monkeypatch.setattr(atomic_files, "_PATIENCE_S", 0.1)
    with pytest.raises(PermissionError, match=r"open in another program.*modes\.csv"), atomic_write(held.name) as file:
        file.write(b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
