"""Time single matrix products on one thread: our kernels, llama.cpp's, and this CPU's peak.

The three take turns, and each figure is a median. LANDWATER_KERNELS chooses the instruction set.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.graphs import FORMATS, random_product
from landwater.backends.llama import native
from landwater.backends.llama.kernels.choice import choose
from landwater.backends.llama.kernels.library import Kernels

# Rows, columns, tokens, and experts, of which a token uses eight.
SHAPES = {
    "SmolLM2-1.7B, up": (8192, 2048, 256, 0),
    "SmolLM2-1.7B, down": (2048, 8192, 256, 0),
    "SmolLM2-1.7B, up, a token a lane": (8192, 2048, 32, 0),
    "SmolLM2-1.7B, output head, one lane": (49152, 2048, 1, 0),
    "SmolLM2-1.7B, output head, four lanes": (49152, 2048, 4, 0),
    "SmolLM2-1.7B, output head": (49152, 2048, 32, 0),
    "Gemma 4 experts, 32 lanes": (704, 2816, 352, 128),
    "Gemma 4 experts, a full decode": (704, 2816, 512, 128),
    "Gemma 4 experts, a token a lane": (704, 2816, 32, 128),
}


def load_peak(name: str) -> Callable[[int], int]:
    with tempfile.TemporaryDirectory() as folder:
        source, path = Path(__file__).with_name("peak.cpp"), f"{folder}/peak.so"
        subprocess.run(["c++", "-O2", "-shared", "-fPIC", source, "-o", path], check=True)
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_int64)
        return partial(signature(("steps", ctypes.CDLL(path))), name.encode())


def seconds(work: Callable[[], object]) -> float:
    started = time.thread_time()
    work()
    return time.thread_time() - started


def measure(kernels: Kernels, format: str, turns: int) -> None:
    peak, steps = load_peak(kernels.name), 500_000
    print("| Product | Tokens | Stock | Own | Peak | Own over stock | Own over peak |")
    print("| --- " * 7 + "|")
    for name, (rows, columns, tokens, experts) in SHAPES.items():
        product = random_product(format, rows=rows, columns=columns, tokens=tokens, experts=experts)
        count, rates = rows * columns * tokens * (8 if experts else 1), []
        with product.graph(1) as compute:
            for _ in range(turns):
                stock = count / seconds(compute)
                with kernels.in_use():
                    own = count / seconds(compute)
                best = peak(1) * steps / seconds(lambda: peak(steps))
                rates.append([stock / 1e9, own / 1e9, best / 1e9, own / stock, own / best])
        cells = "{:.0f} | {:.0f} | {:.0f} | {:.2f}× | {:.0%}".format(*np.median(rates, axis=0))
        print(f"| {name} | {tokens} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", default="Q8_0", choices=list(FORMATS))
    parser.add_argument("--turns", type=int, default=11)
    options, choice = parser.parse_args(), choose()
    if not choice.kernels or choice.kernels.name == "scalar":
        sys.exit(choice.notice or "The scalar reference is not tuned, so it has no peak.")
    machine = native.describe_machine()
    print(f"{machine['cpu']}; {machine['cpu_features']}")
    print(f"{options.format} with {choice.kernels.name}, in billions of multiplications a second\n")
    measure(choice.kernels, options.format, options.turns)


if __name__ == "__main__":
    main()
