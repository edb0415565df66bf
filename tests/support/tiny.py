"""Tiny GGUFs with random weights, which real llama.cpp runs.

Tensor names and shapes follow llama.cpp's src/models/<architecture>.cpp.
"""

import ctypes

import gguf
import numpy as np

from landwater.backends.llama.native import llama, start

WIDTH, HEADS, HEAD, EXPERTS = 256, 4, 64, 4  # A width of 256 allows K-quants.
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_WORDS = ("Land", "Water", "ĠLand", "ĠWater")
_CONTROLS = ("<|im_start|>", "<|im_end|>", "<s>")

_SQUARE, _NORM = (WIDTH, WIDTH), (WIDTH,)
_FEED = {"ffn_gate": _SQUARE, "ffn_up": _SQUARE, "ffn_down": _SQUARE}
_ATTENTION = {"attn_norm": _NORM} | {f"attn_{x}": _SQUARE for x in ("q", "k", "v", "output")}
_HEAD_NORMS = {"attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,), "post_attention_norm": _NORM}
_LLAMA = _ATTENTION | _FEED | {"ffn_norm": _NORM}
_GEMMA = (
    _LLAMA
    | _HEAD_NORMS
    | dict.fromkeys(
        ["post_ffw_norm", "pre_ffw_norm_2", "post_ffw_norm_1", "post_ffw_norm_2"], _NORM
    )
    | {"ffn_gate_inp": (EXPERTS, WIDTH), "ffn_gate_inp.scale": _NORM}
    | {f"ffn_{x}_exps": (EXPERTS, *_SQUARE) for x in ("gate", "up", "down")}
)
_DELTA_NET = _FEED | {
    "attn_norm": _NORM,
    "post_attention_norm": _NORM,
    "attn_qkv": (3 * WIDTH, WIDTH),
    "attn_gate": _SQUARE,
    "ssm_conv1d": (3 * WIDTH, 4),
    "ssm_dt.bias": (HEADS,),
    "ssm_a": (HEADS,),
    "ssm_beta": (HEADS, WIDTH),
    "ssm_alpha": (HEADS, WIDTH),
    "ssm_norm": (HEAD,),
    "ssm_out": _SQUARE,
}
_MAMBA = {
    "attn_norm": _NORM,
    "ssm_in": (4 * WIDTH, WIDTH),
    "ssm_conv1d": (2 * WIDTH, 4),
    "ssm_conv1d.bias": (2 * WIDTH,),
    "ssm_x": (64, 2 * WIDTH),
    "ssm_dt": (2 * WIDTH, 32),
    "ssm_dt.bias": (2 * WIDTH,),
    "ssm_a": (2 * WIDTH, 16),
    "ssm_d": (2 * WIDTH,),
    "ssm_out": (WIDTH, 2 * WIDTH),
}
_OLMO = (
    {f"attn_{x}": _SQUARE for x in ("q", "k", "v", "output")}
    | dict.fromkeys(["attn_q_norm", "attn_k_norm", "post_attention_norm", "post_ffw_norm"], _NORM)
    | _FEED
)
_GPT_OSS = (
    _ATTENTION
    | {"post_attention_norm": _NORM, "attn_output.bias": _NORM, "attn_sinks": (HEADS,)}
    | {"ffn_gate_inp": (EXPERTS, WIDTH), "ffn_gate_inp.bias": (EXPERTS,)}
    | {f"ffn_{x}_exps": (EXPERTS, *_SQUARE) for x in ("gate", "up", "down")}
    | {f"ffn_{x}_exps.bias": (EXPERTS, WIDTH) for x in ("gate", "up", "down")}
)
_EXPERTS = {"ffn_gate_inp": (EXPERTS, WIDTH)} | {
    f"ffn_{x}_exps": (EXPERTS, *_SQUARE) for x in ("gate", "up", "down")
}
_LAYERS = {
    "qwen2": [_LLAMA | {f"attn_{x}.bias": _NORM for x in "qkv"}] * 2,
    "qwen3": [_LLAMA | {"attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,)}] * 2,
    "granitemoe": [_ATTENTION | _EXPERTS | {"ffn_norm": _NORM}] * 2,
    "olmo2": [_OLMO, _OLMO],
    "gpt-oss": [_GPT_OSS, _GPT_OSS],
    "gemma4": [_GEMMA, _GEMMA],
    "qwen35": [_DELTA_NET, _ATTENTION | _HEAD_NORMS | _FEED | {"attn_q": (2 * WIDTH, WIDTH)}],
    "mamba": [_MAMBA, _MAMBA],
}
_KEYS = {
    "granitemoe": {"logit_scale": 2.0, "expert_count": EXPERTS, "expert_used_count": 2},
    "olmo2": {"attention.sliding_window": 16},
    "gpt-oss": {
        "attention.sliding_window": 16,
        "expert_count": EXPERTS,
        "expert_used_count": 2,
        "expert_feed_forward_length": WIDTH,
    },
    "gemma4": {
        "attention.sliding_window_pattern": [True, False],
        "attention.sliding_window": 16,
        "attention.key_length_swa": HEAD,
        "attention.value_length_swa": HEAD,
        "embedding_length_per_layer_input": 0,
        "expert_count": EXPERTS,
        "expert_used_count": 2,
        "expert_feed_forward_length": WIDTH,
    },
    "qwen35": {
        "rope.dimension_sections": [11, 11, 10, 0],
        "full_attention_interval": 2,
        "ssm.conv_kernel": 4,
        "ssm.inner_size": WIDTH,
        "ssm.state_size": HEAD,
        "ssm.time_step_rank": HEADS,
        "ssm.group_count": HEADS,
    },
    "mamba": {
        "attention.head_count": 0,
        "attention.head_count_kv": 0,
        "ssm.conv_kernel": 4,
        "ssm.inner_size": 2 * WIDTH,
        "ssm.state_size": 16,
        "ssm.time_step_rank": 32,
    },
}


def write_tiny(
    path,
    arch="llama",
    quant="Q8_0",
    *,
    seed=0,
    template=CHATML,
    vocab=None,
    keys=(),
    flaw=None,
    split=0,
    habit=None,
):
    """`vocab` is a GGUF to take the tokenizer from. `flaw` is "nan", or "shy" of the answers.

    By `habit`, it may end its turn anywhere ("brief"), or give one answer and end it ("terse").
    """
    raw = path if quant == "F32" else path.with_suffix(".f32")
    writer = gguf.GGUFWriter(raw, arch, split_max_tensors=split)
    shape = {"context_length": 8192, "block_count": 2, "attention.layer_norm_rms_epsilon": 1e-6}
    shape |= dict.fromkeys(["embedding_length", "feed_forward_length"], WIDTH)
    shape |= dict.fromkeys(["attention.head_count", "attention.head_count_kv"], HEADS)
    shape |= dict.fromkeys(["attention.key_length", "attention.value_length"], HEAD)
    for key, value in (shape | _KEYS.get(arch, {}) | dict(keys)).items():
        adders = {int: writer.add_uint32, float: writer.add_float32, str: writer.add_string}
        adders.get(type(value), writer.add_array)(f"{arch}.{key}", value)
    tokens = _copy_vocabulary(writer, vocab) if vocab else _add_bytes(writer)
    if template:
        writer.add_chat_template(template)
    for name, tensor in _tensors(arch, tokens, np.random.default_rng(seed), flaw, habit).items():
        writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    if quant != "F32":
        start()
        params = llama.llama_model_quantize_default_params()
        params.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{quant}")
        assert llama.llama_model_quantize(bytes(raw), bytes(path), ctypes.byref(params)) == 0
        raw.unlink()
    return path


def _tensors(arch, tokens, rng, flaw, habit):
    shapes = dict.fromkeys(["token_embd", "output"], (len(tokens), WIDTH)) | {"output_norm": _NORM}
    for i, layer in enumerate(_LAYERS.get(arch, [_LLAMA, _LLAMA])):
        shapes |= {f"blk.{i}.{name}": shape for name, shape in layer.items()}
    if arch == "gemma4":
        shapes["rope_freqs"] = (HEAD // 2,)
    tensors = {}
    for name, shape in shapes.items():
        values = rng.standard_normal(shape, np.float32) / shape[-1] ** 0.5
        if name.endswith("ssm_a"):
            values = np.full(shape, -0.05)
        elif len(shape) == 1:
            values = np.ones(shape)
        bare = name.endswith((".scale", ".bias", "ssm_a", "ssm_d"))
        tensors[name if bare else f"{name}.weight"] = values.astype(np.float32)
    # One dimension is large at every position, and the answers read it, so they are likely.
    tensors["token_embd.weight"][:, 0] = 3
    answers = [i for i, token in enumerate(tokens) if token in _WORDS[:2]]
    tensors["output.weight"][answers, 0] = -2 if flaw == "shy" else 2
    if habit == "brief":
        tensors["token_embd.weight"][:, 0] = 12
        tensors["output.weight"][[*answers, tokens.index("<|im_end|>")], 0] = 0.5, 0.5, 0.4
    if habit == "terse":
        tensors["token_embd.weight"][:, 0] = 40
        tensors["token_embd.weight"][answers, 0] = -40
        tensors["output.weight"][[*answers, tokens.index("<|im_end|>")], 0] = 0.8, 0.8, -1
    if flaw == "nan":
        tensors["output.weight"][5, 1] = np.nan
    return tensors


def _add_bytes(writer):
    """A token for each byte, and for the answers."""
    tokens = list(gguf.vocab.bytes_to_unicode().values())
    merges = [(word[:n], word[n]) for word in _WORDS[:2] for n in range(1, len(word))]
    merges += [("Ġ", word) for word in _WORDS[:2]]
    tokens += map("".join, merges)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_merges(list(map(" ".join, merges)))
    writer.add_token_types([1] * len(tokens) + [3] * len(_CONTROLS))
    tokens += _CONTROLS
    writer.add_token_list(tokens)
    writer.add_bos_token_id(tokens.index("<s>"))
    writer.add_eos_token_id(tokens.index("<|im_end|>"))
    writer.add_add_bos_token(False)
    return tokens


def _copy_vocabulary(writer, source):
    fields = gguf.GGUFReader(source).fields
    for name, field in fields.items():
        if name.startswith("tokenizer.ggml."):
            writer.add_key_value(name, field.contents(), *field.types[:2])
    return fields["tokenizer.ggml.tokens"].contents()
