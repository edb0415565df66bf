"""A transformers configuration in llama.cpp's terms, for the architectures checked against it."""

from dataclasses import dataclass
from typing import Any

import gguf
import numpy as np

from landwater.base.portable_math import exp, log
from landwater.models.checkpoint import UnsupportedError

_ARCHITECTURES = {
    "LlamaForCausalLM": gguf.MODEL_ARCH.LLAMA,
    "Qwen2ForCausalLM": gguf.MODEL_ARCH.QWEN2,
    "Qwen3ForCausalLM": gguf.MODEL_ARCH.QWEN3,
}


@dataclass(frozen=True)
class Architecture:
    config: dict[str, Any]

    def __post_init__(self) -> None:
        config = self.config
        if self._class not in _ARCHITECTURES:
            raise UnsupportedError(
                f"its architecture is {self._class}, not one of {', '.join(_ARCHITECTURES)}"
            )
        unchecked = {
            "quantized weights": config.get("quantization_config"),
            "a sliding window": config.get("use_sliding_window"),
            "attention biases": config.get("attention_bias") and not self.interleaves,
            f"the activation {config.get('hidden_act')}": config.get("hidden_act", "silu")
            != "silu",
            f"{self._rope['rope_type']} rope scaling": self._rope["rope_type"]
            not in ("default", "linear", "llama3"),
            "partial rotation": self._rope.get("partial_rotary_factor", 1) != 1,
        }
        for feature, used in unchecked.items():
            if used:
                raise UnsupportedError(f"it uses {feature}")

    @property
    def _class(self) -> str:
        return (self.config.get("architectures") or ["not named"])[0]

    @property
    def kind(self) -> gguf.MODEL_ARCH:
        return _ARCHITECTURES[self._class]

    @property
    def interleaves(self) -> bool:
        """Whether llama.cpp rotates adjacent rows, where transformers rotates a head's halves."""
        return self.kind == gguf.MODEL_ARCH.LLAMA

    @property
    def head_size(self) -> int:
        config = self.config
        return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]

    @property
    def _rope(self) -> dict[str, Any]:
        """transformers 5 writes `rope_parameters`; 4 wrote `rope_theta` and `rope_scaling`."""
        config = self.config
        given = config.get("rope_scaling") or config.get("rope_parameters") or {}
        return {
            "rope_type": given.get("type", "default"),
            "rope_theta": config.get("rope_theta", 10_000.0),
            "partial_rotary_factor": config.get("partial_rotary_factor", 1),
        } | given

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        config, heads = self.config, self.config["num_attention_heads"]
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(heads)
        writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_rope_freq_base(self._rope["rope_theta"])
        writer.add_rope_dimension_count(self.head_size)
        if self.head_size != config["hidden_size"] // heads:
            writer.add_key_length(self.head_size)
            writer.add_value_length(self.head_size)
        if self._rope["rope_type"] == "linear":
            writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(self._rope["factor"])

    def rope_divisors(self) -> np.ndarray | None:
        """Llama 3.1 slows long waves by `factor`, keeps short ones, and blends those between."""
        rope = self._rope
        if rope["rope_type"] != "llama3":
            return None
        size, low, high = self.head_size, rope["low_freq_factor"], rope["high_freq_factor"]
        wavelengths = 2 * np.pi * exp(log(rope["rope_theta"]) * np.arange(0, size, 2) / size)
        turns = rope["original_max_position_embeddings"] / wavelengths
        kept = np.clip((turns - low) / (high - low), 0, 1)
        return (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32)
