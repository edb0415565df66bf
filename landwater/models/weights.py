"""What `--model` names: a GGUF, a safetensors folder, a catalog name, or `hf:OWNER/REPO/FILE`."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from landwater.base.hashing import file_sha256, stamp, text_sha256
from landwater.base.settings import PromptOptions
from landwater.errors import InputError
from landwater.models import hub
from landwater.models.catalog import Entry, catalog
from landwater.models.parts import local_parts, model_name

_READ = re.compile(r"config\.json|tokenizer.*\.json|chat_template|.*\.safetensors")


@dataclass(frozen=True)
class Source:
    """Where weights come from: `entry` on the hub, local GGUF `paths`, or a safetensors `folder`.

    Nothing is fetched or converted yet.
    """

    name: str
    entry: Entry | None = None
    paths: tuple[Path, ...] = ()
    folder: Path | None = None

    @property
    def prompt(self) -> PromptOptions:
        return self.entry.prompt if self.entry else PromptOptions()

    @property
    def is_here(self) -> bool:
        if target := self._converted():
            return target.is_file()
        return self.entry is None or not hub.missing_files(self.entry)

    def fetch(self) -> tuple[Path, ...]:
        """The GGUF's parts in order, downloaded and converted if need be."""
        target = self._converted()
        if target and target.is_file():
            return (target,)
        paths = tuple(p.absolute() for p in hub.download(self.entry)) if self.entry else self.paths
        if not target:
            return paths
        from landwater.models.convert import convert

        convert(self.folder or paths[0].parent, target)
        if self.folder:
            for stale in set(target.parents[1].glob("*/*.gguf")) - {target}:
                shutil.rmtree(stale.parent, ignore_errors=True)
        return (target,)

    def _converted(self) -> Path | None:
        """Where the conversion is kept. A folder's moves whenever one of the model's files does."""
        root = hub.models_folder().absolute()
        if self.folder:
            files = sorted(p for p in self.folder.iterdir() if p.is_file() and _READ.match(p.name))
            place, state = text_sha256(repr(self.folder)), text_sha256("".join(map(stamp, files)))
            return root / "converted" / place[:12] / state[:12] / f"{self.name}-Q8_0.gguf"
        return root / self.entry.converted if self.entry and self.entry.converted else None


def hashes(paths: tuple[Path, ...], *, afresh: bool = False) -> list[str]:
    return [file_sha256(path, afresh=afresh) for path in paths]


def find_source(spec: str) -> Source:
    if spec.lower() in catalog():
        return Source(spec.lower(), catalog()[spec.lower()])
    if spec.startswith("hf:"):
        return Source(model_name(PurePosixPath(spec).name), hub.look_up(spec))
    path = Path(spec).expanduser()
    if spec and path.is_dir():
        from landwater.models.checkpoint import require_model

        require_model(path)
        return Source(path.resolve().name, folder=path.resolve())
    if not path.is_file():
        raise InputError(
            f"{spec} is neither a file nor a catalog model; give the path of a GGUF or of a "
            "safetensors folder, a name from `landwater models list`, or hf:OWNER/REPO/FILE"
        )
    return Source(model_name(path.name), paths=tuple(part.absolute() for part in local_parts(path)))
