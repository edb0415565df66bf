"""The speed benchmark on each model and weight type. Other options go to benchmarks.speed.

Requantized weights and stand-ins are written to a temporary folder, one at a time, up to 5.5 GB.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.stand_in import write_stand_in
from landwater.backends.llama import native
from landwater.backends.llama.native import llama
from landwater.models.weights import find_source

STAND_IN = "stand-in"
# Columns of the window, and what is compared besides plain.
CASES = {
    ("smollm2-135m", "Q8_0"): "24 --against stock llama-reset llama server --slots 16 32 64",
    ("smollm2-1.7b", "Q8_0"): "12 --against stock llama server --slots 16 32",
    ("smollm2-1.7b", "Q4_0"): "4 --against defaults",
    ("smollm2-1.7b", "Q4_K_M"): "4 --against defaults",
    (STAND_IN, "Q8_0"): "8 --against stock llama-reset llama",
    (STAND_IN, "MXFP4"): "4 --against defaults",
}


def requantize(source: Path, path: Path, kind: str) -> Path:
    native.start()
    params = llama.llama_model_quantize_default_params()
    params.ftype, params.allow_requantize = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}"), True
    if llama.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(params)):
        sys.exit(f"Error: cannot write {path}: {native.reason()}")
    return path


def weights(model: str, kind: str, folder: Path) -> str:
    """What to give as --model."""
    path = folder / f"{model}-{kind}.gguf"
    if model == STAND_IN:
        write_stand_in(path, find_source("smollm2-135m").fetch()[0], kind)
    elif kind == "Q8_0":
        return model
    else:
        requantize(find_source(model).fetch()[0], path, kind)
    return str(path)


def main() -> None:
    names = {f"{model}-{kind}": (model, kind) for model, kind in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(names), default=list(names))
    options, rest = parser.parse_known_args()
    for case in map(names.get, options.only):
        with tempfile.TemporaryDirectory() as folder:
            model = weights(*case, Path(folder))
            command = [sys.executable, "-m", "benchmarks.speed", "--model", model]
            command += ["--rounds", "1", "--rows", "30", "--columns", *CASES[case].split(), *rest]
            if status := subprocess.run(command, check=False).returncode:
                sys.exit(status)


if __name__ == "__main__":
    main()
