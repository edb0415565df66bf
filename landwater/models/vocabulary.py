"""Writes a byte-level BPE tokenizer and its chat template as a GGUF's metadata."""

from pathlib import Path
from typing import Any

import gguf

from landwater.base.files import read_text
from landwater.errors import InputError
from landwater.models.checkpoint import UnsupportedError, read_json

_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"

# llama.cpp's name for each way to split text before merging. The key is the steps of the split,
# and whether a word in the vocabulary skips the merges.
_PRE_TOKENIZERS = {
    (("digits", "gpt-2"), False): "smollm",
    (("gpt-2",), False): "gpt-2",
    ((_WORDS + r"\p{N}{1,3}" + _REST, "bytes"), True): "llama-bpe",
    ((_WORDS + r"\p{N}{1,3}" + _REST, "bytes"), False): "dbrx",
    ((_WORDS + r"\p{N}" + _REST, "bytes"), False): "qwen2",
}


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    if not (folder / "tokenizer.json").is_file():
        raise InputError(
            f"{folder} has no tokenizer.json; save the tokenizer there with save_pretrained()"
        )
    tokenizer = read_json(folder / "tokenizer.json")
    settings = read_json(folder / "tokenizer_config.json", required=False)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer(tokenizer))
    ids = _add_tokens(writer, tokenizer, config["vocab_size"])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])

    def special(role: str) -> int | None:
        """A special token's id. The tokenizer's setting wins, since chat templates use it."""
        token = settings.get(f"{role}_token")
        text = token["content"] if isinstance(token, dict) else token or ""
        token_id = ids.get(text, config.get(f"{role}_token_id"))
        return token_id[0] if isinstance(token_id, list) else token_id

    start = _start_token(tokenizer)
    if (bos := special("bos") if start is None else start) is not None:
        writer.add_bos_token_id(bos)
    if (eos := special("eos")) is not None:
        writer.add_eos_token_id(eos)
    writer.add_add_bos_token(start is not None)
    if template := _chat_template(folder, settings):
        writer.add_chat_template(template)


def _steps(part: dict[str, Any] | None, key: str) -> list[dict[str, Any]]:
    return part.get(key, [part]) if part else []


def _pre_tokenizer(tokenizer: dict[str, Any]) -> str:
    def describe(step: dict[str, Any]) -> str | None:
        match step:
            case {"type": "Digits", "individual_digits": True}:
                return "digits"
            case {"type": "ByteLevel", "add_prefix_space": False}:
                return "gpt-2" if step.get("use_regex", True) else "bytes"
            # These patterns match every character, so keeping only the matches drops nothing.
            case {"type": "Split", "behavior": "Isolated", "invert": False} | {
                "type": "Split",
                "behavior": "Removed",
                "invert": True,
            }:
                return step["pattern"].get("Regex")
        return None

    model = tokenizer["model"]
    steps = tuple(map(describe, _steps(tokenizer.get("pre_tokenizer"), "pretokenizers")))
    name = _PRE_TOKENIZERS.get((steps, model.get("ignore_merges", False)))  # type: ignore[arg-type]
    normalizers = {step["type"] for step in _steps(tokenizer.get("normalizer"), "normalizers")}
    if model.get("type") != "BPE" or name is None or normalizers - {"NFC"}:
        raise UnsupportedError(
            "its tokenizer is not that of SmolLM2, Llama 3, Qwen, OLMo 2 or GPT-2"
        )
    return name


def _add_tokens(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], size: int) -> dict[str, int]:
    """Write one token for each row of the embedding, padding spare rows. Return the ids."""
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    if max(ids.values()) >= size:
        raise InputError(
            f"the tokenizer has {max(ids.values()) + 1:,} tokens and the model only {size:,}; "
            "call resize_token_embeddings() before saving, or save the matching tokenizer"
        )
    if odd := [t["content"] for t in added if any(map(t.get, ("lstrip", "rstrip", "single_word")))]:
        raise UnsupportedError(f"its added token {odd[0]!r} depends on the spaces around it")
    texts, kinds = [f"[PAD{i}]" for i in range(size)], [gguf.TokenType.UNUSED] * size
    for text, i in ids.items():
        texts[i], kinds[i] = text, gguf.TokenType.NORMAL
    for token in added:
        kinds[token["id"]] = gguf.TokenType["CONTROL" if token["special"] else "USER_DEFINED"]
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    return ids


def _start_token(tokenizer: dict[str, Any]) -> int | None:
    """The token that the tokenizer puts before every text, if any."""
    for step in _steps(tokenizer.get("post_processor"), "processors"):
        match step:
            case {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": name}}, *_]}:
                return step["special_tokens"][name]["ids"][0]
    return None


def _chat_template(folder: Path, settings: dict[str, Any]) -> str | None:
    if (path := folder / "chat_template.jinja").is_file():
        return read_text(path)
    template = settings.get("chat_template")
    if isinstance(template, list):
        return {named["name"]: named["template"] for named in template}["default"]
    return template
