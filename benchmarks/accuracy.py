"""How far each arithmetic's log-probabilities are from transformers', in float32.

The prompts begin with different names: behind a shared prefix, all would share one rounding error.
It needs `pip install torch transformers`, in this Python or in the one that `--python` names.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

from benchmarks.suite import requantize
from landwater.backends.llama.context import Context
from landwater.backends.llama.kernels.choice import choose
from landwater.backends.llama.model import Model
from landwater.models import hub
from landwater.models.convert import convert
from landwater.models.weights import find_source
from landwater.probes.places import BUILTIN, read_places

_TRANSFORMERS = """
import json, sys, numpy, torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)
with torch.no_grad():
    logits = [model(torch.tensor([prompt])).logits[0, -1] for prompt in json.load(sys.stdin)]
numpy.save(sys.argv[2], torch.stack(logits).numpy())
"""


def errors(
    path: Path, prompts: list[tuple[int, ...]], expected: np.ndarray, stock: bool
) -> np.ndarray:
    """Each prompt's root mean square error over the whole vocabulary."""
    kernels = None if stock else choose().kernels
    context, logits = Context(Model(path), lanes=1, length=256, threads=1, kernels=kernels), []
    for prompt in prompts:
        context.rewind(0, 0)
        logits.append(context.feed(0, prompt).astype(float))
    return np.sqrt(np.mean((log_softmax(logits, 1) - log_softmax(expected, 1)) ** 2, axis=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m", help="one that is converted")
    parser.add_argument("--types", nargs="+", default=["F32", "F16", "Q8_0", "Q4_0", "Q4_K_M"])
    parser.add_argument("--prompts", type=int, default=100)
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    folder = hub.download(find_source(options.model).hub_model)[0].parent
    with tempfile.TemporaryDirectory() as name:
        exact, saved = Path(name, "f32.gguf"), Path(name, "logits.npy")
        convert(folder, exact, "F32")
        tokenize = Model(exact, weights=False).tokenize
        places = read_places(Path(BUILTIN)).sample(options.prompts, random_state=0)
        prompts = [
            tokenize(f"{place.name} is at {place.lat:.0f}, {place.lon:.0f}. Land or Water?")
            for place in places.itertuples()
        ]
        command = [options.python, "-c", _TRANSFORMERS, folder, saved]
        subprocess.run(command, input=json.dumps(prompts), text=True, check=True)
        print(
            "| Weights | Portable | Stock | Portable over stock, 95% interval |\n"
            + "| --- " * 4
            + "|"
        )
        draws = np.random.default_rng(0).integers(len(prompts), size=(1000, len(prompts)))
        for kind in options.types:
            path = exact if kind == "F32" else requantize(exact, Path(name, "other.gguf"), kind)
            ours, stock = (errors(path, prompts, np.load(saved), each) for each in (False, True))
            low, high = np.percentile(ours[draws].mean(1) / stock[draws].mean(1), [2.5, 97.5])
            print(f"| {kind} | {ours.mean():.3g} | {stock.mean():.3g} | {low:.2f} to {high:.2f} |")


if __name__ == "__main__":
    main()
