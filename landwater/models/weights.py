"""What `--model` names: a GGUF path, a catalog name, or `hf:OWNER/REPO/FILE`."""

import logging
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from landwater.base.hashing import file_sha256
from landwater.base.settings import PromptOptions
from landwater.errors import InputError
from landwater.models import hub
from landwater.models.catalog import Entry, catalog
from landwater.models.parts import local_parts, model_name

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """Where weights come from: `entry` on the hub, or local `paths`. Nothing is fetched yet."""

    name: str
    entry: Entry | None = None
    paths: tuple[Path, ...] = ()

    @property
    def prompt(self) -> PromptOptions:
        return self.entry.prompt if self.entry else PromptOptions()

    @property
    def is_here(self) -> bool:
        if self.entry is None:
            return True
        if self.entry.converted:
            return (hub.models_folder() / self.entry.converted).is_file()
        return not hub.missing_files(self.entry)

    def fetch(self) -> tuple[Path, ...]:
        """The GGUF's parts in order, downloaded and converted if need be."""
        if self.entry is None:
            return self.paths
        if not self.entry.converted:
            return tuple(path.absolute() for path in hub.download(self.entry))
        target = hub.models_folder().absolute() / self.entry.converted
        if not target.is_file():
            from landwater.models.convert import convert_smollm

            snapshot = hub.download(self.entry)[0].parent
            log.info("Converting to %s", target.name)
            convert_smollm(snapshot, target)
        return (target,)


def hashes(paths: tuple[Path, ...], *, afresh: bool = False) -> list[str]:
    return [file_sha256(path, afresh=afresh) for path in paths]


def find_source(spec: str) -> Source:
    if spec.lower() in catalog():
        return Source(spec.lower(), catalog()[spec.lower()])
    if spec.startswith("hf:"):
        return Source(model_name(PurePosixPath(spec).name), hub.look_up(spec))
    path = Path(spec).expanduser()
    if not path.is_file():
        raise InputError(
            f"{spec} is neither a file nor a catalog model; give the path of a GGUF, a name from "
            "`landwater models list`, or hf:OWNER/REPO/FILE"
        )
    return Source(model_name(path.name), paths=tuple(part.absolute() for part in local_parts(path)))
