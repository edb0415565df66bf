"""Converts safetensors to GGUF, without torch and a few rows at a time.

Stored runs pin a conversion's sha256, so the same input must give the same bytes on every CPU and
in every release.
"""

import logging
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind

from landwater.base.files import replacing
from landwater.errors import InputError
from landwater.models.architectures import Architecture
from landwater.models.checkpoint import Checkpoint, UnsupportedError, read_json
from landwater.models.vocabulary import add_vocabulary

log = logging.getLogger(__name__)

_PIECE_VALUES = 2**21
_EMBEDDING, _OUTPUT = "token_embd.weight", "output.weight"
_FUSED_EXPERTS = ".block_sparse_moe.input_linear.weight"  # Each expert's gate, then its up rows.


@dataclass(frozen=True)
class _Tensor:
    """A tensor of the GGUF: the checkpoint's `source`, or one `half` of each expert's rows."""

    source: str
    shape: tuple[int, ...]
    half: int | None = None


@contextmanager
def _required_settings(model: object) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{model} lacks the setting {error}; save the model again") from error


def converted_bytes(folder: Path, quantization: str) -> int:
    """Estimate the GGUF's size from `config.json` alone, or raise `UnsupportedError`."""
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[Kind[quantization]]
    with _required_settings(folder / "config.json"):
        architecture = Architecture(read_json(folder / "config.json"))
        return architecture.parameter_count * block_bytes // block_values


def check_metadata(folder: Path) -> None:
    """Raise what `convert` would about the settings and tokenizer. It needs no weights."""
    with _required_settings(folder):
        writer = gguf.GGUFWriter(None, "")
        architecture = Architecture(read_json(folder / "config.json"))
        architecture.add_to(writer)
        add_vocabulary(writer, folder, architecture.config)


def convert(folder: Path, target: Path, quantization: str = "Q8_0") -> None:
    """Write the model that transformers saved in `folder` as a GGUF in Q8_0, F16 or F32."""
    with _required_settings(folder):
        architecture = Architecture(read_json(folder / "config.json"))
        checkpoint = Checkpoint(folder)
        tensors = _list_tensors(checkpoint, architecture)
        _check_tensors(tensors, folder, architecture)
        log.info("Converting to %s", target.name)
        with replacing(target) as temporary:
            _write(checkpoint, architecture, tensors, temporary, Kind[quantization])


def _write(
    checkpoint: Checkpoint,
    architecture: Architecture,
    tensors: dict[str, _Tensor],
    path: Path,
    kind: Kind,
) -> None:
    layout = {name: (t.shape, _stored_as(name, t.shape, kind)) for name, t in tensors.items()}
    contents = [_pieces(checkpoint, architecture, t, layout[n][1]) for n, t in tensors.items()]
    if (divisors := architecture.rope_divisors()) is not None:
        layout["rope_freqs.weight"] = (divisors.shape, Kind.F32)
        contents.append(iter([divisors]))
    with closing(gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture.kind])) as writer:
        file_type = "ALL_F32" if kind == Kind.F32 else f"MOSTLY_{kind.name}"
        writer.add_file_type(gguf.LlamaFileType[file_type])
        writer.add_quantization_version(2)
        architecture.add_to(writer)
        add_vocabulary(writer, checkpoint.folder, architecture.config)
        for name, (shape, stored) in layout.items():
            size = math.prod(gguf.quant_shape_to_byte_shape(shape, stored))
            writer.add_tensor_info(name, shape, np.dtype(np.float32), size, stored)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    with path.open("ab") as file:
        writer.write_padding(file, file.tell())
        for pieces in contents:
            file.writelines(piece.tobytes() for piece in pieces)
            writer.write_padding(file, file.tell())


def _list_tensors(checkpoint: Checkpoint, architecture: Architecture) -> dict[str, _Tensor]:
    """The GGUF's tensors by llama.cpp's names, in the order in which they are written."""
    config = architecture.config
    name_map = gguf.get_tensor_name_map(architecture.kind, config["num_hidden_layers"])
    tensors = {}
    for name, shape in sorted(checkpoint.shapes.items()):
        if name.endswith("rotary_emb.inv_freq"):  # Old checkpoints keep what rope_theta implies.
            continue
        if name.endswith(_FUSED_EXPERTS):
            layer, (experts, rows, columns) = name.split(".")[2], shape
            for half, part in enumerate(("gate", "up")):
                tensor = _Tensor(name, (experts, rows // 2, columns), half)
                tensors[f"blk.{layer}.ffn_{part}_exps.weight"] = tensor
        elif gguf_name := name_map.get_name(name, try_suffixes=(".weight", ".bias")):
            tensors[gguf_name] = _Tensor(name, shape)
        else:
            raise UnsupportedError(f"it has the unknown tensor {name}")
    if architecture.needs_output_tensor and config.get("tie_word_embeddings"):
        tensors.setdefault(_OUTPUT, tensors[_EMBEDDING])
    return tensors


def _check_tensors(tensors: dict[str, _Tensor], folder: Path, architecture: Architecture) -> None:
    """Raise if the weights contradict `config.json`."""
    config = architecture.config
    expected = (config["vocab_size"], config["hidden_size"])
    for name, tensor in tensors.items():
        if name in (_EMBEDDING, _OUTPUT) and (shape := tensor.shape) != expected:
            raise InputError(
                f"{tensor.source} in {folder} has {shape[0]:,} rows of {shape[-1]:,}, where its "
                f"config.json says {expected[0]:,} of {expected[1]:,}; call "
                "resize_token_embeddings() if you added tokens, and save the model again"
            )
    layers = {name.split(".")[1] for name in tensors if name.startswith("blk.")}
    if len(layers) < config["num_hidden_layers"]:
        raise InputError(
            f"{folder} has {len(layers)} layers, where its config.json says "
            f"{config['num_hidden_layers']}; save the whole model again"
        )
    # Without a head llama.cpp would use the embedding, and answer as another model.
    if _OUTPUT not in tensors and not config.get("tie_word_embeddings"):
        raise InputError(
            f"{folder} has no lm_head.weight, and its config.json does not tie the "
            "head to the embedding; save the whole model again"
        )


def _stored_as(name: str, shape: tuple[int, ...], kind: Kind) -> Kind:
    """Norms, biases and the experts' router keep full precision, as in llama.cpp's converter."""
    if len(shape) == 1 or name.endswith(".ffn_gate_inp.weight"):
        return Kind.F32
    return Kind.F16 if shape[-1] % gguf.GGML_QUANT_SIZES[kind][0] else kind


def _pieces(
    checkpoint: Checkpoint, architecture: Architecture, tensor: _Tensor, kind: Kind
) -> Iterator[np.ndarray]:
    """Read and quantize a tensor in pieces, each a whole number of heads or experts."""
    (count, *rest), name, head = tensor.shape, tensor.source, architecture.head_size
    interleave = architecture.interleaves_rotary_rows and name.split(".")[-2] in (
        "q_proj",
        "k_proj",
    )
    unit = head if interleave else 1
    step = unit * max(1, _PIECE_VALUES // (unit * math.prod(rest)))
    for start in range(0, count, step):
        rows = checkpoint.rows(name, start, min(start + step, count))
        if not np.isfinite(rows).all():
            raise InputError(
                f"{name} in {checkpoint.folder} holds values that are not finite, as when "
                "training diverges; use an earlier checkpoint"
            )
        if tensor.half is not None:
            rows = np.split(rows, 2, axis=1)[tensor.half]
        if interleave:
            rows = rows.reshape(-1, 2, head // 2, *rest).swapaxes(1, 2).reshape(rows.shape)
        yield gguf.quantize(rows, kind)
