"""Translates a transformers `config.json` into llama.cpp's settings.

Only the architectures and features that the tests check against transformers are accepted.
"""

import math
from typing import Any

import gguf
import numpy as np
from gguf import MODEL_ARCH

from landwater.base.portable_math import exp, log
from landwater.models.checkpoint import UnsupportedError

# transformers' class name without "ForCausalLM": llama.cpp's architecture, and the defaults that
# transformers applies to settings which config.json leaves out.
_FAMILIES: dict[str, tuple[MODEL_ARCH, dict[str, Any]]] = {
    "Llama": (MODEL_ARCH.LLAMA, {}),
    "Qwen2": (MODEL_ARCH.QWEN2, {}),
    "Qwen3": (MODEL_ARCH.QWEN3, {}),
    "SmolLM3": (MODEL_ARCH.SMOLLM3, {"tie_word_embeddings": True, "rope_theta": 2_000_000.0}),
    "Olmo2": (MODEL_ARCH.OLMO2, {}),
    "Olmo3": (MODEL_ARCH.OLMO2, {"sliding_window": 4096, "rope_theta": 500_000.0}),
    "Granite": (MODEL_ARCH.GRANITE, {}),
    "GraniteMoe": (MODEL_ARCH.GRANITE_MOE, {}),
}
_GRANITES = (MODEL_ARCH.GRANITE, MODEL_ARCH.GRANITE_MOE)
_PLAIN_ROPE = {"rope_type": "default", "partial_rotary_factor": 1}


class Architecture:
    """A model's settings. Raises `UnsupportedError` if the converter cannot reproduce them."""

    def __init__(self, config: dict[str, Any]) -> None:
        name = (config.get("architectures") or ["not named"])[0]
        self.family = name.removesuffix("ForCausalLM")
        if self.family not in _FAMILIES:
            raise UnsupportedError(f"its architecture is {name}, not one of {', '.join(_FAMILIES)}")
        self.kind, defaults = _FAMILIES[self.family]
        self.config = defaults | config
        for feature, used in self._unsupported_features().items():
            if used:
                raise UnsupportedError(f"it uses {feature}")

    def _unsupported_features(self) -> dict[str, Any]:
        config, rope, is_llama = self.config, self._rope(), self.kind == MODEL_ARCH.LLAMA
        activation, scaling = config.get("hidden_act", "silu"), rope["rope_type"]
        scalings = ("default", "linear", "yarn", *["llama3"] * is_llama)
        return {
            "quantized weights": config.get("quantization_config"),
            "a sliding window": config.get("use_sliding_window"),
            "biases": (config.get("attention_bias") or config.get("mlp_bias")) and not is_llama,
            f"the activation {activation}": activation != "silu",
            f"{scaling} rope scaling": scaling not in scalings,
            "yarn rope scaling with unusual settings": scaling == "yarn" and not _usual_yarn(rope),
            "partial rotation": rope["partial_rotary_factor"] != 1,
            "other rotary settings in its sliding layers": self._rope("sliding_attention")
            not in (rope, _PLAIN_ROPE | {"rope_theta": rope["rope_theta"]}),
            "an unusual pattern of layers without rotary positions": self.family == "SmolLM3"
            and self._rotary_layers() != self._all_but_every(4),
            "an unusual head size": self.kind == MODEL_ARCH.OLMO2
            and self.head_size * config["num_attention_heads"] != config["hidden_size"],
        }

    @property
    def interleaves_rotary_rows(self) -> bool:
        """Whether llama.cpp rotates adjacent rows, where transformers rotates a head's halves."""
        return self.kind in (MODEL_ARCH.LLAMA, MODEL_ARCH.SMOLLM3, *_GRANITES)

    @property
    def needs_output_tensor(self) -> bool:
        """Whether llama.cpp needs a copy of the embedding when the output head is tied to it."""
        return self.kind == MODEL_ARCH.OLMO2

    @property
    def head_size(self) -> int:
        config = self.config
        return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]

    @property
    def _key_value_heads(self) -> int:
        return self.config.get("num_key_value_heads") or self.config["num_attention_heads"]

    @property
    def parameter_count(self) -> int:
        """The number of weights in the matrices, which is all but about 0.01% of the model."""
        config = self.config
        attention = 2 * self.head_size * (config["num_attention_heads"] + self._key_value_heads)
        feed_forward = 3 * config["intermediate_size"] * config.get("num_local_experts", 1)
        tied = config.get("tie_word_embeddings") and not self.needs_output_tensor
        rows = config["num_hidden_layers"] * (attention + feed_forward)
        return config["hidden_size"] * (rows + config["vocab_size"] * (1 if tied else 2))

    def _all_but_every(self, period: int) -> list[bool]:
        return [(layer + 1) % period != 0 for layer in range(self.config["num_hidden_layers"])]

    def _rotary_layers(self) -> list[bool]:
        """SmolLM3's `no_rope_layers` holds 1 for a layer that does have rotary positions."""
        listed = [bool(flag) for flag in self.config.get("no_rope_layers") or []]
        usual = self._all_but_every(self.config.get("no_rope_layer_interval", 4))
        return listed[: len(usual)] or usual

    def _rope(self, layer_type: str = "full_attention") -> dict[str, Any]:
        """transformers 5 writes `rope_parameters`; 4 wrote `rope_theta` and `rope_scaling`."""
        config = self.config
        given = config.get("rope_scaling") or config.get("rope_parameters") or {}
        given = given.get(layer_type, given)
        return {
            "rope_type": given.get("type", "default"),
            "rope_theta": config.get("rope_theta", 10_000.0),
            "partial_rotary_factor": config.get("partial_rotary_factor", 1),
        } | given

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        """Write the settings as a GGUF's metadata."""
        config, heads, rope = self.config, self.config["num_attention_heads"], self._rope()
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(heads)
        writer.add_head_count_kv(self._key_value_heads)
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_rope_freq_base(rope["rope_theta"])
        writer.add_rope_dimension_count(self.head_size)
        if self.head_size != config["hidden_size"] // heads:
            writer.add_key_length(self.head_size)
            writer.add_value_length(self.head_size)
        if rope["rope_type"] in ("linear", "yarn"):
            writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
            writer.add_rope_scaling_factor(rope["factor"])
        if rope["rope_type"] == "yarn":
            writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
        if self.family == "Olmo3":
            sliding = [kind == "sliding_attention" for kind in config.get("layer_types") or []]
            if any(sliding := sliding or self._all_but_every(4)):
                writer.add_sliding_window(config["sliding_window"])
                writer.add_sliding_window_pattern(sliding)
        if self.kind in _GRANITES:
            writer.add_attention_scale(config.get("attention_multiplier", 1.0))
            writer.add_embedding_scale(config.get("embedding_multiplier", 1.0))
            writer.add_residual_scale(config.get("residual_multiplier", 1.0))
            writer.add_logit_scale(config.get("logits_scaling", 1.0))
        if self.kind == MODEL_ARCH.GRANITE_MOE:
            writer.add_expert_count(config["num_local_experts"])
            writer.add_expert_used_count(config["num_experts_per_tok"])

    def rope_divisors(self) -> np.ndarray | None:
        """Llama 3.1's divisor of each rotary frequency: `factor` for low ones, 1 for high ones."""
        rope = self._rope()
        if rope["rope_type"] != "llama3":
            return None
        size, low, high = self.head_size, rope["low_freq_factor"], rope["high_freq_factor"]
        wavelengths = 2 * np.pi * exp(log(rope["rope_theta"]) * np.arange(0, size, 2) / size)
        turns = rope["original_max_position_embeddings"] / wavelengths
        kept = np.clip((turns - low) / (high - low), 0, 1)
        return (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32)


def _usual_yarn(rope: dict[str, Any]) -> bool:
    """Whether YaRN has its paper's settings, which are those that llama.cpp applies."""
    usual = {
        "attention_factor": 1 + 0.1 * float(log(rope["factor"])),
        "beta_fast": 32,
        "beta_slow": 1,
        "truncate": True,
        "mscale": 0,
        "mscale_all_dim": 0,
    }
    return "original_max_position_embeddings" in rope and all(
        rope.get(key) is None or math.isclose(rope[key], value, rel_tol=1e-6)
        for key, value in usual.items()
    )
