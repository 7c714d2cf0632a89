"""`identify` on real Dask clusters on loopback, with an outside plugin."""

import os
import re
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from helpers import chain
from helpers.processes import PATIENCE_S, eventually, install, listening_hosts, started
from modalfw import Record
from modalfw.fleet.cluster import OnCluster

distributed = pytest.importorskip("distributed", reason="needs the cluster extra")

# The first process to take a record at 51 Hz says so and hangs. A record at 52 Hz kills whoever takes it.
PLUGIN = """
import os, pathlib, time
import modalfw
from modalfw_plugins.decomposers.ssi import Ssi

class Moody(Ssi):
    def decompose(self, signals):
        if signals.fs == 51 and not (held := pathlib.Path(os.environ["HELD"])).exists():
            held.write_text(str(os.getpid()))
            time.sleep(600)
        if signals.fs == 52:
            os._exit(1)
        return super().decompose(signals)

@modalfw.hookimpl
def modalfw_decomposers():
    return {"moody": Moody}
"""
LINE = "identify in --decomposer moody --option moody.block_rows=14 --export csv"


@pytest.fixture
def fleet(tmp_path):
    install(tmp_path / "site", "moody", PLUGIN)
    for seed in range(16):
        Record(chain.ambient(40, seed), 51 if seed == 9 else 50).save(tmp_path / "in" / f"{seed:02}.npz")
    (tmp_path / "in" / "03.npz").write_text("?")
    held = tmp_path / "held"
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *sys.path]), "HELD": str(held)}

    def start(arguments):
        return started("modalfw", f"{LINE} {arguments}", cwd=tmp_path, env=env)

    def run(arguments):
        with start(arguments) as process:
            out, err = process.communicate(timeout=PATIENCE_S)
        return SimpleNamespace(status=process.returncode, out=out, errors=re.findall("^(?!records ).+", err, re.M))

    def files(folder):
        return {path.name: path.read_bytes() for path in (tmp_path / folder).rglob("[!.]*.*")}

    def holder(process):
        return int(eventually(lambda: held.exists() and held.read_text(), process))

    return SimpleNamespace(start=start, run=run, files=files, holder=holder, env=env, folder=tmp_path)


def test_a_scheduler_outlives_a_killed_worker(fleet, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("cluster")
    local = f"--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --scheduler-file {elsewhere}/at.json"
    quiet = {"cwd": elsewhere, "env": fleet.env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        scheduler = stack.enter_context(started("distributed.cli.dask_scheduler", f"{local} --port 0", **quiet))
        for _ in range(2):
            stack.enter_context(started("distributed.cli.dask_worker", f"{local} --no-nanny --nthreads 2", **quiet))
        at = elsewhere / "at.json"
        address = eventually(lambda: at.exists() and re.search(r'"(tcp://[\d.:]+)"', at.read_text()), scheduler)[1]
        command = stack.enter_context(fleet.start(f"--out cluster --scheduler {address}"))
        psutil.Process(fleet.holder(command)).kill()
        out, err = command.communicate(timeout=PATIENCE_S)
    assert (command.returncode, err.count("Error:")) == (1, 1), err
    assert "Wrote 15 results to cluster, and 1 failed." in out
    assert fleet.run("--out serial").status == 1
    assert fleet.files("cluster") == fleet.files("serial")
    assert len(fleet.files("serial")) == 32


def test_local_workers_use_loopback_die_with_the_command_and_are_resumed(fleet):
    with fleet.start("--out out --workers 2") as command:
        worker = psutil.Process(fleet.holder(command))
        eventually(lambda: any((fleet.folder / "out").glob("*.json")), command)
        assert listening_hosts(command) == {"127.0.0.1"}
        command.kill()
        command.communicate(timeout=PATIENCE_S)  # ends when the workers, which hold its pipes, have gone too
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
    finished = len([name for name in fleet.files("out") if name.endswith(".json")])
    assert f"Wrote {15 - finished} result" in fleet.run("--out out").out
    assert fleet.run("--out serial").status == 1
    assert fleet.files("out") == fleet.files("serial")


def test_local_workers_refuse_a_client_without_their_key():
    with OnCluster(1, None, 1, print)._client() as own:
        assert own.submit(abs, -2).result() == 2
        cluster = own.cluster
        nannies = [nanny.address for nanny in cluster.workers.values()]
        addresses = [cluster.scheduler_address, *nannies, *own.nthreads()]
        assert len(addresses) == 3 and all(address.startswith("tls://127.0.0.1:") for address in addresses)

        async def ask(address, **connection):
            async with distributed.rpc(address, timeout=1, connection_args=connection) as server:
                return await server.identity()

        no_key = ssl.create_default_context(cadata=cluster.security.tls_ca_file)
        no_key.check_hostname = False
        no_key.verify_flags &= ~ssl.VERIFY_X509_STRICT
        for address in addresses:
            assert own.sync(ask, address, **cluster.security.get_connection_args("client"))["type"]
            with pytest.raises(OSError):
                own.sync(ask, address, ssl_context=no_key)
            with pytest.raises(OSError):
                own.sync(ask, address.replace("tls:", "tcp:"))


def test_a_record_that_kills_its_workers_fails_alone(fleet):
    (fleet.folder / "held").write_text("0")
    Record(chain.ambient(40), 52).save(fleet.folder / "in" / "03.npz")
    ran = fleet.run("--out out --workers 1")
    assert (ran.status, len(fleet.files("out"))) == (1, 32)
    assert [line for line in ran.errors if "no worker" not in line] == [
        f"Error: in{os.sep}03.npz: It killed each worker that took it, probably for lack of memory."
    ]


def test_a_wrong_cluster_gets_one_line(fleet):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in {
            f"--scheduler smoke://127.0.0.1:{taken.getsockname()[1]}": "Cannot reach a Dask scheduler",
            "--scheduler tcp://127.0.0.1:1 --workers 2": "not both",
        }.items():
            ran = fleet.run(f"--out out {arguments}")
            assert (ran.status, len(ran.errors), cause in ran.errors[0]) == (2, 1, True)
