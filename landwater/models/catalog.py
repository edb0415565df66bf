"""Pinned models, and the prompt options that each needs."""

from functools import cache
from pathlib import Path

from landwater.base.settings import PromptOptions, Settings, read_toml


class RemoteFile(Settings):
    name: str
    sha256: str
    bytes: int | None = None


class Entry(Settings):
    """Files at one revision of a Hugging Face repository. `converted` names a GGUF made of them."""

    repo: str
    revision: str
    files: tuple[RemoteFile, ...]
    converted: str | None = None
    tested: bool = False
    published: str = ""
    prompt: PromptOptions = PromptOptions()

    @property
    def size(self) -> int | None:
        sizes = [file.bytes for file in self.files if file.bytes is not None]
        return sum(sizes) if len(sizes) == len(self.files) else None


@cache
def catalog() -> dict[str, Entry]:
    entries = read_toml(Path(__file__).with_name("catalog.toml"))
    return {name: Entry.of(entry, name) for name, entry in entries.items()}


def format_size(size: int | None) -> str:
    if size is None:
        return "size unknown"
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
