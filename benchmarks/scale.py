"""Time and peak memory where size is the risk: fine grids, large vocabularies, large rasters.

Each line is a whole command in a process of its own. The models are tiny, so that what shows is
landwater's own cost.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from benchmarks.methods import Engine
from landwater.base.options import RunOptions
from landwater.truth.official import PRODUCTS
from tests.support.tiny import write_tiny

# The child reports its own peak (Linux), since getrusage would count this process's as well.
_START = """
import pathlib, sys
from landwater.cli.app import main
peak = lambda: print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
_WHOLE = _START + "code = main(); peak(); sys.exit(code)"
ASKING = f"""{_START}
from landwater.workflows import run
run._score_and_draw = lambda *_: (peak(), sys.exit())
sys.exit(main())
"""


def measure(label: str, script: str, *arguments: object) -> None:
    started = time.perf_counter()
    command = [sys.executable, "-c", script, *map(str, arguments)]
    kilobytes = subprocess.run(command, capture_output=True, check=True).stdout.split()[-1]
    print(
        f"| {label} | {time.perf_counter() - started:.1f} | {int(kilobytes) / 976.6:,.0f} |",
        flush=True,
    )


def write_mercury_sized(path: Path) -> None:
    rows, rng = PRODUCTS["mercury"].rows, np.random.default_rng(0)
    place = rasterio.transform.from_origin(0, 90, 180 / rows, 180 / rows)
    with rasterio.open(path, "w", "GTiff", 2 * rows, rows, 1, None, place, "int16") as file:
        for top in range(0, rows, 256):
            counts = rng.integers(-4000, 4000, (256, 2 * rows), np.int16)
            file.write(counts, 1, window=Window(0, top, 2 * rows, 256))


def own_work_ms(model: Path) -> float:
    engine = Engine(RunOptions(model))
    for rows in (1, 30):  # The first row only warms up.
        engine.begin(np.arange(rows * 180).reshape(rows, -1))
        lap = engine.end()
    return 1000 * (lap.seconds - lap.decode_seconds) / len(lap.logits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vocabulary", type=Path, help="a GGUF whose tokenizer to time")
    parser.add_argument("--template", type=Path, help="its chat template")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["LANDWATER_CACHE"] = name
        if options.vocabulary:
            template = options.template and options.template.read_text()
            model = write_tiny(folder / "wide.gguf", vocab=options.vocabulary, template=template)
            print(
                f"Outside llama_decode, with {options.vocabulary.name}: "
                f"{own_work_ms(model):.2f} ms a point\n"
            )
        print("| Command | Seconds | Peak MB |\n| --- | --- | --- |")
        ask = ["run", "--model", write_tiny(folder / "tiny.gguf"), "--force"]
        for step in (2, 0.5):
            run = folder / f"{step}deg"
            measure(
                f"run at {step}°, until the last answer",
                ASKING,
                *ask,
                "--step",
                step,
                "--out",
                run,
            )
            measure(f"score at {step}°", _WHOLE, "score", run)
        write_mercury_sized(truth := folder / "mercury.tif")
        run = folder / "mercury"
        measure(
            "run Mercury at 2°, whole",
            _WHOLE,
            *ask,
            "--task",
            "mercury",
            "--truth",
            truth,
            "--out",
            run,
        )
        measure("score it against 11,520 × 23,040 pixels", _WHOLE, "score", run)


if __name__ == "__main__":
    main()
