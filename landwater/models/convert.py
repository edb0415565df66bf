"""Safetensors to GGUF, without torch and a few rows at a time.

Stored runs pin a conversion's sha256, so the same input must always give the same bytes.
"""

import logging
import shlex
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind

from landwater.base.files import replacing
from landwater.errors import InputError
from landwater.models.architectures import Architecture
from landwater.models.checkpoint import Checkpoint, UnsupportedError
from landwater.models.vocabulary import add_vocabulary

log = logging.getLogger(__name__)

_PIECE_VALUES = 2**21


def convert(folder: Path, target: Path, quantization: str = "Q8_0") -> None:
    """`folder` is as transformers saves it. `quantization` is Q8_0, F16 or F32."""
    try:
        checkpoint = Checkpoint(folder)
        architecture = Architecture(checkpoint.config)
        names = _tensor_names(checkpoint, architecture)
        log.info("Converting to %s", target.name)
        with replacing(target) as temporary:
            _write(checkpoint, architecture, names, temporary, Kind[quantization])
    except UnsupportedError as error:
        out = f"{folder.resolve().name}-Q8_0.gguf"
        command = ["convert_hf_to_gguf.py", str(folder), "--outtype", "q8_0", "--outfile", out]
        raise InputError(
            f"cannot convert {folder}, since {error}; use the script in llama.cpp's source, "
            f"then give the GGUF: python {shlex.join(command)}"
        ) from error
    except KeyError as error:
        raise InputError(f"{folder} lacks the setting {error}; save the model again") from error


def _write(
    checkpoint: Checkpoint,
    architecture: Architecture,
    names: dict[str, str],
    path: Path,
    kind: Kind,
) -> None:
    kinds = {name: _stored_as(checkpoint.shapes[name], kind) for name in names}
    with closing(gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture.kind])) as writer:
        file_type = "ALL_F32" if kind == Kind.F32 else f"MOSTLY_{kind.name}"
        writer.add_file_type(gguf.LlamaFileType[file_type])
        writer.add_quantization_version(2)
        architecture.add_to(writer)
        add_vocabulary(writer, checkpoint.folder, checkpoint.config)
        shapes = {new: (checkpoint.shapes[name], kinds[name]) for name, new in names.items()}
        contents = [_pieces(checkpoint, architecture, name, kinds[name]) for name in names]
        if (divisors := architecture.rope_divisors()) is not None:
            shapes["rope_freqs.weight"] = (divisors.shape, Kind.F32)
            contents.append(iter([divisors]))
        for name, (shape, stored) in shapes.items():
            size = int(np.prod(gguf.quant_shape_to_byte_shape(shape, stored)))
            writer.add_tensor_info(name, shape, np.dtype(np.float32), size, stored)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    with path.open("ab") as file:
        writer.write_padding(file, file.tell())
        for pieces in contents:
            file.writelines(piece.tobytes() for piece in pieces)
            writer.write_padding(file, file.tell())


def _tensor_names(checkpoint: Checkpoint, architecture: Architecture) -> dict[str, str]:
    """llama.cpp's name for each tensor, in the order of the file."""
    config = checkpoint.config
    known = gguf.get_tensor_name_map(architecture.kind, config["num_hidden_layers"])
    names = {}
    for name in sorted(checkpoint.shapes):
        if name.endswith("rotary_emb.inv_freq"):  # Old checkpoints keep what rope_theta implies.
            continue
        if not (new := known.get_name(name, try_suffixes=(".weight", ".bias"))):
            raise UnsupportedError(f"it has the unknown tensor {name}")
        names[name] = new
        shape, wanted = checkpoint.shapes[name], (config["vocab_size"], config["hidden_size"])
        if new in ("token_embd.weight", "output.weight") and shape != wanted:
            raise InputError(
                f"{name} in {checkpoint.folder} has {shape[0]:,} rows of {shape[-1]:,}, where its "
                f"config.json says {wanted[0]:,} of {wanted[1]:,}; call resize_token_embeddings() "
                "if you added tokens, and save the model again"
            )
    layers = {new.split(".")[1] for new in names.values() if new.startswith("blk.")}
    if len(layers) < config["num_hidden_layers"]:
        raise InputError(
            f"{checkpoint.folder} has {len(layers)} layers, where its config.json says "
            f"{config['num_hidden_layers']}; save the whole model again"
        )
    # Without a head llama.cpp would use the embedding, and answer as another model.
    if "output.weight" not in names.values() and not config.get("tie_word_embeddings"):
        raise InputError(
            f"{checkpoint.folder} has no lm_head.weight, and its config.json does not tie the "
            "head to the embedding; save the whole model again"
        )
    return names


def _stored_as(shape: tuple[int, ...], kind: Kind) -> Kind:
    if len(shape) == 1:
        return Kind.F32
    return Kind.F16 if shape[-1] % gguf.GGML_QUANT_SIZES[kind][0] else kind


def _pieces(
    checkpoint: Checkpoint, architecture: Architecture, name: str, kind: Kind
) -> Iterator[np.ndarray]:
    """Each piece is a whole number of heads."""
    (count, *rest), head = checkpoint.shapes[name], architecture.head_size
    step = head * max(1, _PIECE_VALUES // (head * int(np.prod(rest))))
    for start in range(0, count, step):
        rows = checkpoint.rows(name, start, min(start + step, count))
        if not np.isfinite(rows).all():
            raise InputError(
                f"{name} in {checkpoint.folder} holds values that are not finite, as when "
                "training diverges; use an earlier checkpoint"
            )
        if architecture.interleaves and name.split(".")[-2] in ("q_proj", "k_proj"):
            rows = rows.reshape(-1, 2, head // 2, *rest).swapaxes(1, 2).reshape(rows.shape)
        yield gguf.quantize(rows, kind)
