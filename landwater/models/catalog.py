"""The catalog: short names for pinned models on the hub, with the prompt options each needs."""

from functools import cache
from pathlib import Path

from landwater.base.settings import PromptOptions, Settings, read_toml


class RemoteFile(Settings):
    name: str
    sha256: str
    bytes: int


class HubModel(Settings):
    """A model's files at one commit of a Hugging Face repository.

    If they are safetensors, `converted` is the path of their GGUF within the folder of models.
    A lookup on the hub adds the revision that was `asked` for, and the `listing` of the commit.
    """

    repo: str
    revision: str
    files: tuple[RemoteFile, ...]
    converted: str | None = None
    converted_bytes: int = 0
    asked: str | None = None
    listing: tuple[str, ...] = ()
    tested: bool = False
    published: str = ""
    prompt: PromptOptions = PromptOptions()

    @property
    def size(self) -> int:
        """The whole download, in bytes."""
        return sum(file.bytes for file in self.files)

    @property
    def weights_bytes(self) -> int:
        """The size of the GGUF."""
        return self.converted_bytes or self.size


@cache
def catalog() -> dict[str, HubModel]:
    entries = read_toml(Path(__file__).with_name("catalog.toml"))
    return {name: HubModel.of(entry, name) for name, entry in entries.items()}


def format_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
