"""Tiny safetensors folders with random weights, in the shapes that transformers saves.

With torch and transformers installed, `python -m tests.support.folders` computes the values
that tests/models/folders-transformers.json keeps.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

TEXT = "Land's 12345° N,  'S .a\n\n<|im_end|> Wa<new>ter Water 12"
_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_MERGES = ["3 4", "1 2", "12 3", "Ġ 12", ". a", "' S", "Ċ Ċ", "L a", "La n", "Lan d", "W a"]
_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}


def _split(digits, behavior="Isolated"):
    split = {"type": "Split", "pattern": {"Regex": _WORDS + digits + _REST}}
    split |= {"behavior": behavior, "invert": behavior == "Removed"}
    return [split, _BYTES | {"use_regex": False}]


_SPLITS = {
    "smollm": [{"type": "Digits", "individual_digits": True}, _BYTES],
    "gpt-2": [_BYTES],
    "llama3": _split(r"\p{N}{1,3}"),
    "qwen": _split(r"\p{N}"),
    "olmo": _split(r"\p{N}{1,3}", "Removed"),
}
_LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
_LLAMA3["original_max_position_embeddings"] = 32
_YARN = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 64}
_OLMO3 = {"family": "Olmo3", "split": "olmo", "num_hidden_layers": 4, "sliding_window": 8}
_GRANITE = {"attention_multiplier": 0.1, "embedding_multiplier": 3.0, "logits_scaling": 0.7}
_GRANITE |= {"residual_multiplier": 0.4, "split": "gpt-2", "tie_word_embeddings": True}
CASES = {
    "tied": {"tie_word_embeddings": True, "rope_theta": 500.0},
    "biases": {"attention_bias": True, "mlp_bias": True, "head_dim": 32, "split": "gpt-2"},
    "llama3": {"rope_parameters": _LLAMA3 | {"rope_theta": 300.0}, "split": "llama3"},
    "llama3-as-before": {"rope_scaling": _LLAMA3, "rope_theta": 300.0, "split": "llama3"},
    "linear": {"rope_scaling": {"type": "linear", "factor": 4.0}},
    "qwen2": {"family": "Qwen2", "split": "qwen"},
    "qwen3": {"family": "Qwen3", "split": "qwen", "head_dim": 32},
    "yarn": {"rope_scaling": _YARN},
    "smollm3": {"family": "SmolLM3", "split": "llama3", "num_hidden_layers": 5, "pad_token_id": 0},
    "olmo2": {"family": "Olmo2", "split": "olmo"},
    "olmo2-tied": {"family": "Olmo2", "split": "olmo", "tie_word_embeddings": True},
    "olmo3": _OLMO3
    | {"rope_scaling": _YARN | {"attention_factor": 1.2079441541679836}, "rope_theta": 500_000},
    "olmo3-by-layer-type": _OLMO3
    | {
        "layer_types": ["full_attention", "sliding_attention"] * 2,
        "rope_parameters": {
            "full_attention": _YARN | {"rope_theta": 300.0},
            "sliding_attention": {"rope_type": "default", "rope_theta": 300.0},
        },
    },
    "granite": _GRANITE | {"family": "Granite"},
    "granite-moe": _GRANITE
    | {"family": "GraniteMoe", "num_local_experts": 4, "num_experts_per_tok": 2},
}


def _tokenizer(split):
    printable = [*range(33, 127), *range(161, 173), *range(174, 256), *range(256, 324)]
    tokens = [*map(chr, printable), *(merge.replace(" ", "") for merge in _MERGES), "ĠWater"]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [
        flags | {"id": i, "content": text, "special": text != "<new>"}
        for i, text in enumerate(["<s>", "<|im_end|>", "<new>"], len(tokens))
    ]
    text = {"Sequence": {"id": "A", "type_id": 0}}
    start = {
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, text],
        "pair": [text, text],
        "special_tokens": {"<s>": {"id": "<s>", "ids": [len(tokens)], "tokens": ["<s>"]}},
    }
    return {
        "added_tokens": added,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": _SPLITS[split]},
        "post_processor": start if split == "llama3" else None,
        "model": {
            "type": "BPE",
            "ignore_merges": split == "llama3",
            "vocab": {token: i for i, token in enumerate(tokens)},
            "merges": [merge.split() for merge in _MERGES],
        },
    }


def _shapes(family, config):
    head = config.get("head_dim", 16)
    attention = {"q": (4 * head, 64), "k": (2 * head, 64), "v": (2 * head, 64), "o": (64, 4 * head)}
    is_olmo = family.startswith("Olmo")
    norms = ("post_feedforward" if is_olmo else "input", "post_attention")
    layer = {f"{name}_layernorm.weight": (64,) for name in norms}
    for name, shape in attention.items():
        layer[f"self_attn.{name}_proj.weight"] = shape
        if config.get("attention_bias") or (family == "Qwen2" and name != "o"):
            layer[f"self_attn.{name}_proj.bias"] = shape[:1]
        if (family == "Qwen3" or is_olmo) and name in "qk":
            layer[f"self_attn.{name}_norm.weight"] = shape[:1] if is_olmo else (head,)
    feed_forward = {"mlp.gate_proj": (80, 64), "mlp.up_proj": (80, 64), "mlp.down_proj": (64, 80)}
    if experts := config.get("num_local_experts"):
        feed_forward = {
            "block_sparse_moe.input_linear": (experts, 160, 64),
            "block_sparse_moe.output_linear": (experts, 64, 80),
            "block_sparse_moe.router.layer": (experts, 64),
        }
    for name, shape in feed_forward.items():
        layer[f"{name}.weight"] = shape
        if config.get("mlp_bias"):
            layer[f"{name}.bias"] = shape[:1]
    layers = range(config["num_hidden_layers"])
    shapes = {f"model.layers.{i}.{name}": s for i in layers for name, s in layer.items()}
    shapes |= {"model.embed_tokens.weight": (288, 64), "model.norm.weight": (64,)}
    return shapes | ({} if config["tie_word_embeddings"] else {"lm_head.weight": (288, 64)})


def write_folder(folder, *, family="Llama", split="smollm", seed=0, **config):
    """Two shards, and more rows in the embedding than there are tokens."""
    config = {
        "architectures": [f"{family}ForCausalLM"],
        "model_type": family.lower(),
        "hidden_size": 64,
        "intermediate_size": 80,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 512,
        "rms_norm_eps": 1e-5,
        "vocab_size": 288,
        "tie_word_embeddings": False,
    } | config
    random, shards = np.random.RandomState(seed), {"a.safetensors": {}, "b.safetensors": {}}
    for name, shape in _shapes(family, config).items():
        values = random.normal("norm" in name, 0.15, shape).astype(np.float32)
        shards["a.safetensors" if ".0." in name else "b.safetensors"][name] = values
    folder.mkdir(parents=True, exist_ok=True)
    for shard, tensors in shards.items():
        save_file(tensors, folder / shard, {"format": "pt"})
    places = {name: shard for shard, tensors in shards.items() for name in tensors}
    for name, content in {
        "config": config,
        "model.safetensors.index": {"metadata": {}, "weight_map": places},
        "tokenizer": _tokenizer(split),
        "tokenizer_config": {"bos_token": "<s>", "eos_token": {"content": "<|im_end|>"}},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}{{ eos_token }}\n\n")
    return folder


def _by_transformers(folder):
    import torch
    import transformers

    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    tokens = tokenizer(TEXT).input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    output = model(torch.tensor([tokens]), output_hidden_states=True)
    found = {"tokens": tokens, "logits": _rounded(output.logits[0, -1, ::32])}
    # The last hidden state has been through the final norm already.
    earlier = torch.cat(output.hidden_states[1:-1])[:, -1]
    lens = model.lm_head(model.model.norm(earlier)) / getattr(model.config, "logits_scaling", 1)
    found["lens"] = [_rounded(layer[::32]) for layer in lens]
    if used := getattr(model.config, "num_experts_per_tok", 0):
        found["experts"] = chosen = []  # (layer, token, rank)

        def route(block, inputs):
            weights = next(block.router.parameters())
            chosen.append((inputs[0][0] @ weights.T).topk(used).indices.tolist())

        for layer in model.model.layers:
            layer.block_sparse_moe.register_forward_pre_hook(route)
        model(torch.tensor([tokens]))
    return found


def _rounded(values):
    return [round(value, 4) for value in values.tolist()]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        found = {n: _by_transformers(write_folder(Path(root, n), **c)) for n, c in CASES.items()}
    print("{\n" + ",\n".join(f'"{n}": {json.dumps(v)}' for n, v in found.items()) + "\n}")
