"""Draw tokens from logits, so that a draw depends on its seed and on nothing else."""

import math
import random
from collections.abc import Iterable

import numpy as np

from landwater.backends.base import Exponentiate
from landwater.base.settings import Sampling
from landwater.errors import LandwaterError

UNCHANGED = Sampling(temperature=1, top_p=1, top_k=0)  # Samples the model's distribution.


def not_finite(value: float) -> LandwaterError:
    return LandwaterError(
        f"the model gave a logit of {'NaN' if math.isnan(value) else value}, so no answer is "
        "stored for this point; its weights are damaged or overflow, so use another GGUF"
    )


def top_token(logits: np.ndarray) -> int:
    top = int(logits.argmax())  # The first NaN, if there is one.
    if not math.isfinite(logits[top]):
        raise not_finite(float(logits[top]))
    return top


def draw(
    logits: np.ndarray, sampling: Sampling, seeds: Iterable[str], exponentiate: Exponentiate
) -> list[int]:
    """One token for each seed. Temperature, top-k and top-p apply in transformers' order."""
    top = top_token(logits)
    if not sampling.temperature:
        return [top for _ in seeds]
    tokens, peak = np.arange(len(logits)), logits[top]
    if 0 < (top_k := sampling.top_k or 0) < len(logits):
        tokens = np.flatnonzero(logits >= np.partition(logits, -top_k)[-top_k])
        logits = logits[tokens]
    weights = (logits - peak) / np.float32(max(sampling.temperature, 1e-20))
    total = np.float64(exponentiate(weights))
    if (top_p := sampling.top_p or 1) < 1:
        # The tokens below this weight cannot hold 1 - top_p between them, and need no sorting.
        kept = np.flatnonzero(weights >= (1 - top_p) * total / len(weights))
        kept = kept[np.argsort(-weights[kept], kind="stable")]
        kept = kept[: np.searchsorted(weights[kept].cumsum(dtype=np.float64), top_p * total) + 1]
        tokens, weights = tokens[kept], weights[kept]
    cumulative = weights.cumsum(dtype=np.float64)
    draws = [random.Random(seed).random() * cumulative[-1] for seed in seeds]
    return tokens[np.searchsorted(cumulative, draws, side="right")].tolist()
