import subprocess
import sys

from tests.support.running import ROOT

# After each tile a thread asks ggml's counter for the next, so those calls are counted. It runs in
# a process of its own, since the kernels keep the functions that they are given.
COUNT_TILES = """
import ctypes
from benchmarks.graphs import random_product
from landwater.backends.llama import native
from landwater.backends.llama.kernels import library

native.start()
signature, calls = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int), []
ggml, add = native.ggml, signature(("ggml_threadpool_chunk_add", native.ggml))
counted = signature(lambda *arguments: calls.append(1) or add(*arguments))
native.ggml = {name: ggml[name] for name in library._FUNCTIONS}
native.ggml["ggml_threadpool_chunk_add"] = counted
kernels, native.ggml = library.install(library.locate())[0], ggml
for rows, tokens in ((192, 256), (1024, 32), (4096, 1)):
    product = random_product("Q8_0", rows=rows, columns=64, tokens=tokens, experts=0)
    with product.graph(60) as compute, kernels.in_use():
        compute()
    print(len(calls))
    calls.clear()
"""


def test_narrow_matrices_have_a_tile_for_each_of_60_threads():
    tiles = subprocess.check_output([sys.executable, "-c", COUNT_TILES], cwd=ROOT).split()
    assert len(tiles) == 3 and min(map(int, tiles)) >= 60
