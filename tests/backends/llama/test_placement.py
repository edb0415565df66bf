"""Where threads and weights go on a large machine. This one's layout is stood in for."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from landwater.backends import resources
from landwater.backends.llama import loading, native
from landwater.backends.llama.context import Context
from landwater.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="masks and nodes are Linux's")


@pytest.mark.parametrize(
    ("mask", "quota", "cores"),
    [(range(16), 16, 8), ([0, 1, 8, 9], 4, 2), ([0, 1, 2, 3], 4, 4), (range(16), 3, 3)],
)
def test_two_threads_of_a_core_count_once(monkeypatch, tmp_path, mask, quota, cores):
    for cpu in range(16):
        (folder := tmp_path / f"system/cpu/cpu{cpu}/topology").mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(f"{cpu % 8},{cpu % 8 + 8}\n")
    monkeypatch.setattr(resources, "DEVICES", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(mask))
    monkeypatch.setattr(resources.joblib, "cpu_count", lambda **_: quota)
    assert resources.usable_cores() == cores


@pytest.mark.parametrize("maker", ["Intel", "ARM"])
@pytest.mark.parametrize(("mask", "cores"), [(range(8), 5), ([0, 4, 5], 1), ([4, 5], 2)])
def test_efficiency_cores_count_only_if_there_is_no_other(
    monkeypatch, tmp_path, maker, mask, cores
):
    for cpu, capacity in enumerate([1024, 1024, 900, 900, 400, 400, 1024, 400]):
        (folder := tmp_path / f"system/cpu/cpu{cpu}/topology").mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(f"{cpu}\n")
        (folder.parent / "cpu_capacity").write_text(f"{capacity if maker == 'ARM' else 1024}\n")
    if maker == "Intel":
        (tmp_path / "cpu_atom").mkdir()
        (tmp_path / "cpu_atom/cpus").write_text("4-5,7\n")
    monkeypatch.setattr(resources, "DEVICES", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(mask))
    monkeypatch.setattr(resources.joblib, "cpu_count", lambda **_: len(mask))
    assert resources.usable_cores() == cores


@pytest.fixture
def path(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(native, "use_numa", lambda _: None)
    monkeypatch.setattr(native, "is_numa", lambda: True)
    monkeypatch.setattr(loading, "_try_in_child", lambda *_, **__: None)
    return Path(shutil.copy(tiny(), tmp_path))


def is_mapped(path):
    return str(path) in Path("/proc/self/maps").read_text()


def logits(model):
    context = Context(model, lanes=1, length=3, threads=1)
    return context.feed(0, (1, 2, 3)).copy()


def test_a_process_on_one_node_gets_its_own_weights_if_they_fit(path, monkeypatch):
    copied = loading.load_safely(path, numa="numactl")
    assert not is_mapped(path)
    monkeypatch.setattr(resources, "usable_memory", lambda: 1.5 * path.stat().st_size)
    mapped = loading.load_safely(path, numa="numactl")
    assert is_mapped(path)
    assert np.array_equal(logits(copied), logits(mapped))


def test_distribute_drops_the_cached_pages_once(path, monkeypatch):
    advice = []
    monkeypatch.setattr(os, "posix_fadvise", lambda *arguments: advice.append(arguments[1:]))
    for numa in (None, "distribute", "distribute"):
        loading.load_safely(path, numa=numa)
        assert advice == ([(0, 0, os.POSIX_FADV_DONTNEED)] if numa else [])


def test_weights_larger_than_the_memory_are_tried_without_reading_them(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "usable_memory", lambda: 1000)
    unread = loading.Model(path := Path(shutil.copy(tiny(), tmp_path)), storage="unread")
    assert unread.n_vocab and not is_mapped(path)
    assert logits(loading.load_safely(path)).any()
    with pytest.raises(InputError, match="crashes"):
        loading.load_safely(tiny("gemma4", "F32", keys=(("attention.shared_kv_layers", 1),)))
