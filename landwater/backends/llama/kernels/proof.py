"""Random operations, computed by ggml with our kernels and with its own, and compared."""

from collections.abc import Iterator

import numpy as np

from landwater.backends.llama.kernels.graphs import BLOCK, FORMATS, Operation, Product, Scaling
from landwater.backends.llama.kernels.library import Kernels


def random_product(
    rng: np.random.Generator,
    format: str,
    *,
    rows: int,
    blocks: int,
    tokens: int,
    experts: int = 0,
    slots: int = 1,
    input_per_slot: bool = False,
) -> Product:
    """Dense unless there are `experts`. Weights take every value that the format has."""
    shape = (experts or 1, rows, blocks)
    weights = rng.integers(0, 256, (*shape, FORMATS[format][1]), dtype=np.uint8)
    if format == "MXFP4":
        weights[..., 0] = rng.integers(118, 128, shape)
    else:
        weights[..., :2] = rng.normal(0, 0.01, (*shape, 1)).astype(np.float16).view(np.uint8)
    middle = (slots if input_per_slot else 1,) if experts else ()
    inputs = rng.standard_normal((tokens, *middle, blocks * BLOCK), dtype=np.float32)
    ids = rng.random((tokens, experts)).argsort()[:, :slots].astype(np.int32) if experts else None
    return Product(format, weights, inputs, ids)


def random_scaling(rng: np.random.Generator, shape: tuple[int, ...]) -> Scaling:
    return Scaling(*(rng.standard_normal(s, np.float32) for s in (shape, (*shape[:-1], 1))))


def agrees(kernels: Kernels, operation: Operation, *, threads: int = 1) -> bool:
    """Whether the kernels took the operation, and gave the bits that llama.cpp gives."""
    with operation.graph(threads) as compute:
        result = compute()
        expected = result.tobytes()
        result.fill(np.nan)
        before = kernels.operations
        with kernels.in_use():
            found = compute().tobytes()
    return kernels.operations > before and found == expected


def _trials() -> Iterator[tuple[str, Operation]]:
    """llama.cpp has products for one token, for several, and for experts, so each is tried."""
    rng = np.random.default_rng(0)
    for format in FORMATS:
        for tokens, experts in ((1, 0), (2, 0), (71, 0), (23, 5)):
            product = random_product(
                rng, format, rows=83, blocks=16, tokens=tokens, experts=experts, slots=2
            )
            yield format, product
    yield "scaled rows", random_scaling(rng, (3, 4, 70))


def first_difference(kernels: Kernels) -> str | None:
    """Something on which the kernels and this build of llama.cpp differ, if there is any."""
    return next((name for name, operation in _trials() if not agrees(kernels, operation)), None)
