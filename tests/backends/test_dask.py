import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import pytest
from distributed import Client, LocalCluster

from landwater.backends import dask as cluster
from landwater.base.settings import Compute
from landwater.errors import LandwaterError
from landwater.models.weights import find_source, hashes
from tests.support.running import answers, finish, free_port, record, start, wait_for_rows


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """A scheduler's address and its two worker processes on loopback, the second without SIMD.

    The last test that uses it kills a worker.
    """
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    options = ["--nthreads=1", "--no-nanny", "--memory-limit=0", "--host=127.0.0.1"]
    options += ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    options += [f"--local-directory={tmp_path_factory.mktemp('dask')}"]
    with ExitStack() as stack:
        scheduler = stack.enter_context(LocalCluster(n_workers=0, processes=False, **local))
        address, workers = scheduler.scheduler_address, []
        for more in ({}, {"LANDWATER_KERNELS": "scalar"}):
            command = [sys.executable, "-m", "dask", "worker", address, *options]
            process = subprocess.Popen(command, stderr=subprocess.DEVNULL, env=os.environ | more)
            workers.append(stack.enter_context(process))
            stack.callback(process.kill)
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, workers


def test_unlike_workers_share_a_portable_run_and_no_other(dask, tiny, stored, cli, tmp_path):
    command = ["run", "--model", tiny(), "--step", 30, "--force", "--scheduler", dask[0], "--out"]
    cli(*command, "portable").ok()
    assert answers(tmp_path / "portable") == answers(stored())
    workers = record(tmp_path / "portable")["stints"]
    assert len(workers) == 2 and all(worker["machine"]["cpu_features"] for worker in workers)
    assert "own (scalar)" in {worker["machine"]["versions"]["kernels"] for worker in workers}

    def pretend():
        from landwater.backends.llama.native import describe_machine

        describe_machine()["cpu"] = "another CPU"

    with Client(dask[0], set_as_default=False) as client:
        client.run(pretend, workers=list(client.nthreads())[:1])
    cli(*command, "stock", "--kernels", "stock").refused("cannot join", "another CPU or build")
    assert len(record(tmp_path / "stock")["stints"]) == 1
    assert 1 < answers(tmp_path / "stock").count(b"\n") < 73


def test_a_cluster_gives_the_local_bytes_even_when_a_worker_dies(dask, tiny, stored, tmp_path, cli):
    address, workers = dask
    command = ["run", "--model", tiny(), "--step", 9, "--scheduler", address, "--out"]
    thinking = ["--step", 90, "--think", 3, "--force"]
    cli(*command, "thought", *thinking).ok()
    for name in ("answers.csv", "thoughts.jsonl"):
        local = stored(step=90, think=3) / name
        assert (tmp_path / "thought" / name).read_bytes() == local.read_bytes()

    def kill_a_worker():
        wait_for_rows(tmp_path / "hurt", SimpleNamespace(poll=lambda: None))
        workers[1].kill()
        return answers(tmp_path / "hurt").count(b"\n")

    with ThreadPoolExecutor(1) as pool:
        rows = pool.submit(kill_a_worker)
        cli(*command, "hurt").ok()
    assert rows.result() < 800
    assert answers(tmp_path / "hurt") == answers(stored(step=9))

    process = start(*command, "killed")
    wait_for_rows(tmp_path / "killed", process, 200)
    process.kill()
    finish(process)
    partial = cli("score", "killed", "--json").json
    assert partial["partial"] and not partial["uneven"]
    cli(*command, "killed").ok()
    assert answers(tmp_path / "killed") == answers(stored(step=9))


def test_one_thread_of_a_worker_makes_every_call_to_llama_cpp(tiny, monkeypatch):
    worker = SimpleNamespace(address="here", state=SimpleNamespace(nthreads=1))
    monkeypatch.setattr(cluster.distributed, "get_worker", lambda: worker)
    source = find_source(str(tiny()))
    call = partial(cluster.on_worker, source, hashes(source.paths), Compute())

    def caller(_):
        return call(lambda backend: [backend.origin and threading.get_ident()])[0]

    with pytest.raises(LandwaterError, match=r"worker here: .* another sha256"):
        cluster.on_worker(source, hashes((tiny(seed=1),)), Compute(), lambda backend: [])
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(caller, range(8)))) == 1


def test_an_unreachable_scheduler(cli, tiny, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.5)
    address = f"tcp://127.0.0.1:{free_port()}"
    cli("run", "--model", tiny(), "--scheduler", address).refused(address, "dask scheduler")
