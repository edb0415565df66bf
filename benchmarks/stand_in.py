"""Write a GGUF with a fifth of Gemma 4 26B-A4B's layers, at its real widths, with random weights.

Its tokenizer is another model's. SmolLM2's has a fifth of Gemma's tokens, so the output head keeps
its share of the work. The answers mean nothing; the work is like the real model's.
"""

import argparse
from pathlib import Path

import gguf
import numpy as np

WIDTH, HEADS, DENSE, EXPERTS, EXPERT_WIDTH, EXPERTS_USED = 2816, 16, 2112, 128, 704, 8
SLIDING, GLOBAL = (8, 256), (2, 512)  # KV heads, and the size of a head.
LAYERS = [SLIDING] * 5 + [GLOBAL]  # The real model repeats these five times.
_NORMS = ("attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm", "pre_ffw_norm_2")
_NORMS += ("post_ffw_norm_1", "post_ffw_norm_2")
_KEYS = {
    "context_length": 8192,
    "block_count": len(LAYERS),
    "embedding_length": WIDTH,
    "embedding_length_per_layer_input": 0,
    "feed_forward_length": DENSE,
    "expert_count": EXPERTS,
    "expert_used_count": EXPERTS_USED,
    "expert_feed_forward_length": EXPERT_WIDTH,
    "attention.layer_norm_rms_epsilon": 1e-6,
    "attention.head_count": HEADS,
    "attention.head_count_kv": [heads for heads, _ in LAYERS],
    "attention.key_length": GLOBAL[1],
    "attention.value_length": GLOBAL[1],
    "attention.key_length_swa": SLIDING[1],
    "attention.value_length_swa": SLIDING[1],
    "rope.dimension_count": GLOBAL[1],
    "rope.dimension_count_swa": SLIDING[1],
    "attention.sliding_window": 1024,
    "attention.sliding_window_pattern": [layer == SLIDING for layer in LAYERS],
}


def _shapes(vocabulary: int) -> dict[str, tuple[int, ...]]:
    shapes = dict.fromkeys(["token_embd.weight", "output.weight"], (vocabulary, WIDTH))
    shapes |= {"output_norm.weight": (WIDTH,), "rope_freqs.weight": (GLOBAL[1] // 2,)}
    for i, (kv_heads, head) in enumerate(LAYERS):
        layer: dict[str, tuple[int, ...]] = dict.fromkeys(_NORMS, (WIDTH,)) | {
            "attn_q": (HEADS * head, WIDTH),
            "attn_k": (kv_heads * head, WIDTH),
            "attn_v": (kv_heads * head, WIDTH),
            "attn_output": (WIDTH, HEADS * head),
            "attn_q_norm": (head,),
            "attn_k_norm": (head,),
            "ffn_gate": (DENSE, WIDTH),
            "ffn_up": (DENSE, WIDTH),
            "ffn_down": (WIDTH, DENSE),
            "ffn_gate_inp": (EXPERTS, WIDTH),
            "ffn_gate_up_exps": (EXPERTS, 2 * EXPERT_WIDTH, WIDTH),
            "ffn_down_exps": (EXPERTS, WIDTH, EXPERT_WIDTH),
        }
        shapes |= {f"blk.{i}.{name}.weight": shape for name, shape in layer.items()}
        shapes[f"blk.{i}.ffn_gate_inp.scale"] = (WIDTH,)
    return shapes


def write_stand_in(path: Path, tokenizer: Path, experts: str = "Q8_0") -> None:
    """The experts' weights are of the type `experts`, and the other matrices Q8_0."""
    writer = gguf.GGUFWriter(path, "gemma4")
    for key, value in _KEYS.items():
        add = {int: writer.add_uint32, float: writer.add_float32}.get(type(value), writer.add_array)
        add(f"gemma4.{key}", value)
    fields = gguf.GGUFReader(tokenizer).fields
    for name, field in fields.items():
        if name.startswith("tokenizer."):
            writer.add_key_value(name, field.contents(), *field.types[:2])

    rng = np.random.default_rng(0)
    values = rng.standard_normal((1 << 16, 32), np.float32) / WIDTH**0.5
    kinds = {name: gguf.GGMLQuantizationType[name] for name in ("Q8_0", experts)}
    blocks = {kind: gguf.quantize(values, kind) for kind in kinds.values()}
    shapes = _shapes(len(fields["tokenizer.ggml.tokens"].data))
    quantized = {
        name: kinds[experts if len(shape) == 3 else "Q8_0"]
        for name, shape in shapes.items()
        if len(shape) > 1 and "gate_inp" not in name
    }
    for name, shape in shapes.items():
        kind = quantized.get(name, gguf.GGMLQuantizationType.F32)
        size = int(np.prod(gguf.quant_shape_to_byte_shape(shape, kind)))
        writer.add_tensor_info(name, shape, np.dtype(np.float32), size, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, shape in shapes.items():
        if name in quantized:  # Drawn from a stock of blocks, since quantizing them all is slow.
            drawn = rng.integers(len(values), size=np.prod(shape) // 32)
            writer.write_tensor_data(blocks[quantized[name]].take(drawn, axis=0))
        elif len(shape) > 1:
            writer.write_tensor_data(rng.standard_normal(shape, np.float32) / WIDTH**0.5)
        else:  # Gemma's attention has no scale of its own, so the queries' norm stands for one.
            writer.write_tensor_data(np.full(shape, 0.06 if "q_norm" in name else 1, np.float32))
    writer.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--tokenizer", type=Path, required=True, help="a GGUF to take it from")
    parser.add_argument("--experts", default="Q8_0", choices=["Q8_0", "Q4_0", "MXFP4"])
    write_stand_in(**vars(parser.parse_args()))
