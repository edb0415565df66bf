"""Tiny GGUFs that have the same bytes on every machine, and the hashes of their logits.

llama.cpp's quantizer rounds by the CPU, so their quantized weights are random bytes.
`python -m tests.support.pinned` prints the hashes. They change only with a new arithmetic.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import gguf
import numpy as np

from landwater.backends.llama.context import Context
from landwater.backends.llama.kernels.choice import choose
from landwater.backends.llama.model import Model
from tests.support.tiny import WIDTH, write_tiny

HASHES = Path(__file__).with_name("pinned.json")
TOKENS = tuple(7 * i * i % 251 for i in range(21))  # More than the sliding windows hold.
_YARN = {
    "rope.scaling.type": "yarn",
    "rope.scaling.factor": 32.0,
    "rope.scaling.original_context_length": 256,
}
ARCHITECTURES = {
    "llama": {},
    "smollm3": {},
    "qwen2": {},
    "qwen3": {},
    "qwen35": {},
    "olmo2": _YARN,
    "granitemoe": {"residual_scale": 0.22, "embedding_scale": 12.0},
    "gemma4": {"final_logit_softcapping": 30.0},
    "gpt-oss": _YARN,
}
# Where a record's halves are, and the values that make weights of about 1/16.
_SCALES = {
    "Q8_0": {0: 8e-4},
    "Q4_0": {0: 0.013},
    "Q4_1": {0: 0.013, 2: -0.1},
    "Q5_0": {0: 0.007},
    "Q5_1": {0: 0.007, 2: -0.11},
    "IQ4_NL": {0: 9e-4},
    "IQ4_XS": {0: 5e-5},
    "Q2_K": {80: 0.004, 82: 0.006},
    "Q3_K": {108: 0.0014},
    "Q4_K": {0: 2.4e-4, 2: 0.0018},
    "Q5_K": {0: 1.2e-4, 2: 0.00186},
    "Q6_K": {208: 4.6e-5},
}
TYPES = ("F32", "F16", "BF16", "MXFP4", *_SCALES)
# Each architecture in Q8_0, and each type in a dense model and in a mixture of experts.
CASES = [f"{arch} Q8_0" for arch in ARCHITECTURES]
CASES += [f"{arch} {kind}" for kind in TYPES for arch in ("llama", "gpt-oss") if kind != "Q8_0"]


def write_pinned(folder, case):
    arch, kind = case.split()
    plan = gguf.GGUFReader(write_tiny(folder / "plan.gguf", arch, "F32", keys=ARCHITECTURES[arch]))
    writer, bits = gguf.GGUFWriter(path := folder / f"{case}.gguf", arch), np.random.PCG64(0)
    for name, field in plan.fields.items():
        if name.startswith((arch, "tokenizer")):
            writer.add_key_value(name, field.contents(), *field.types[:2])
    for tensor in plan.tensors:
        shape, name = tensor.data.shape, tensor.name
        is_matrix = len(shape) > 1 and shape[-1] == WIDTH and name.endswith("weight")
        if is_matrix and "gate_inp" not in name:
            data = random_weights(bits, shape, kind)
            writer.add_tensor(name, data, raw_dtype=gguf.GGMLQuantizationType[kind])
        else:
            middle = -0.2 if name.endswith("ssm_a") else len(shape) == 1 and "bias" not in name
            writer.add_tensor(name, _floats(bits, shape) + np.float32(middle))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _floats(bits, shape):
    return ((bits.random_raw(shape) >> 40).astype(np.float32) - 2**23) / 2**26


def random_weights(bits, shape, kind):
    if kind in ("F32", "F16", "BF16"):
        return gguf.quantize(_floats(bits, shape), gguf.GGMLQuantizationType[kind])
    weights, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]]
    records = bits.random_raw((*shape[:-1], shape[-1] // weights, size)).astype(np.uint8)
    if kind == "MXFP4":
        records[..., 0] = 120 + records[..., 0] % 3
    for start, scale in _SCALES.get(kind, {}).items():
        halves = (scale * (1 + 2 * _floats(bits, (*records.shape[:-1], 1)))).astype("<f2")
        records[..., start : start + 2] = halves.view(np.uint8)
    return records.reshape(*shape[:-1], -1)


def logits(path, kernels, width=99, threads=1):
    """After TOKENS, given `width` at a time. A decode raises if the model is not portable."""
    context = Context(
        Model(path), lanes=1, length=64, threads=threads, kernels=kernels, portable=bool(kernels)
    )
    for start in range(0, len(TOKENS), width):
        last = context.feed(0, TOKENS[start : start + width])
    return last.copy()


def hash_of(data):
    return hashlib.sha256(data).hexdigest()[:16]


if __name__ == "__main__":
    from landwater.models.weights import find_source

    with tempfile.TemporaryDirectory() as scratch:
        paths = {case: write_pinned(Path(scratch), case) for case in CASES}
        paths["smollm2-135m"] = find_source("smollm2-135m").fetch()[0]
        hashes = {case: hash_of(logits(path, choose().kernels)) for case, path in paths.items()}
    print(json.dumps(hashes, indent=2))
