"""The peak memory of probing many places at a large model's size, on made-up activations.

One block is written whole, as a model's would be. The others have the same size, but to spare the
disk only the layers to be fitted are filled in. Fitting a layer frees what it took.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from landwater.probes.fitting import fit_probes
from landwater.probes.places import BUILTIN, read_places
from landwater.probes.splits import TEST, TRAIN, split
from landwater.store.activations import BLOCK, Activations

TARGET_GB = 2


def report(step: str, started: float) -> None:
    unit = 1 if sys.platform == "darwin" else 1024
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print(
        f"{step}: peak {peak_gb:.2f} GB, {peak_gb / TARGET_GB:.0%} of {TARGET_GB} GB, "
        f"after {time.perf_counter() - started:.0f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--places", type=int, default=40_000)
    parser.add_argument("--width", type=int, default=5120, help="default: Qwen3-32B's")
    parser.add_argument("--layers", type=int, default=64, help="default: Qwen3-32B's")
    parser.add_argument("--fit-layers", type=int, default=2)
    parser.add_argument("--mlp", action="store_true")
    options = parser.parse_args()
    random, started = np.random.default_rng(0), time.perf_counter()
    count = -(-options.places // BLOCK) * BLOCK
    places = read_places(BUILTIN).sample(count, replace=True, random_state=0, ignore_index=True)
    places["name"] += pd.Series(range(count)).map(" {}".format)
    sides = split(places, "names", 0)
    with tempfile.TemporaryDirectory() as folder:
        stored = Activations(Path(folder), places["name"].tolist(), options.layers, options.width)
        shape = (options.layers, BLOCK, options.width)
        stored.write(0, random.standard_normal(shape, np.float32))
        for block in stored.blocks[1:]:
            values = np.lib.format.open_memmap(stored.path(block), "w+", np.float32, shape)
            random.standard_normal(dtype=np.float32, out=values[: options.fit_layers])
        report(f"Wrote {count:,} places, {options.layers} layers of {options.width}", started)
        fitted = iter(range(1, options.layers + 1))
        first_layers = SimpleNamespace(
            layers=options.fit_layers,
            width=stored.width,
            rows=stored.rows,
            read=stored.read,
        )
        fit_probes(
            first_layers,
            places[sides == TRAIN],
            places["name"][sides == TEST].tolist(),
            target="degrees",
            mlp=options.mlp,
            seed=0,
            advance=lambda: report(f"Fitted layer {next(fitted)}", started),
        )
        report("Fitted the comparisons", started)


if __name__ == "__main__":
    main()
