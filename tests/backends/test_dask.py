import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import pytest
from distributed import Client

from landwater.backends import dask as cluster
from landwater.base.settings import Compute
from landwater.errors import LandwaterError
from landwater.models.weights import find_source, hashes
from tests.support.running import answers, finish, free_port, record, start, wait_for_rows


@pytest.fixture
def dask(tmp_path, request):
    """A scheduler's address and its two worker processes, all on loopback."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def launch(*arguments, env=None):
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *arguments, *local]
            process = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.DEVNULL, env=env)
            )
            stack.callback(process.kill)
            return process

        launch("scheduler", "--port", str(port))
        options = [
            "--nthreads=1",
            "--no-nanny",
            "--memory-limit=0",
            f"--local-directory={tmp_path}",
        ]
        second = os.environ | getattr(request, "param", {})
        workers = [launch("worker", address, *options, env=env) for env in (None, second)]
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, workers


@pytest.mark.parametrize("dask", [{"LANDWATER_KERNELS": "scalar"}], indirect=True)
def test_unlike_workers_share_a_portable_run_and_no_other(dask, tiny, stored, cli, tmp_path):
    command = ["run", "--model", tiny(), "--step", 30, "--force", "--scheduler", dask[0], "--out"]
    cli(*command, "portable").ok()
    assert answers(tmp_path / "portable") == answers(stored())
    workers = record(tmp_path / "portable")["stints"]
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
    command = ["run", "--model", tiny(), "--step", 5, "--scheduler", address, "--out"]
    cli(*command, "whole").ok()
    assert answers(tmp_path / "whole") == answers(stored(step=5))
    stints = record(tmp_path / "whole")["stints"]
    assert len(stints) == 2 and all(stint["machine"]["cpu_features"] for stint in stints)

    thinking = ["--step", 90, "--think", 3, "--force"]
    cli(*command, "thought", *thinking).ok()
    for name in ("answers.csv", "thoughts.jsonl"):
        local = stored(step=90, think=3) / name
        assert (tmp_path / "thought" / name).read_bytes() == local.read_bytes()

    process = start(*command, "hurt")
    wait_for_rows(tmp_path / "hurt", process)
    workers[0].kill()
    assert answers(tmp_path / "hurt").count(b"\n") < 2592
    finish(process).ok()
    assert answers(tmp_path / "hurt") == answers(stored(step=5))

    process = start(*command, "killed")
    wait_for_rows(tmp_path / "killed", process, 300)
    process.kill()
    finish(process)
    partial = cli("score", "killed", "--json").json
    assert partial["partial"] and not partial["uneven"]
    cli(*command, "killed").ok()
    assert answers(tmp_path / "killed") == answers(stored(step=5))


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
