"""Turns what `--model` names into GGUF files: a path, a catalog name or a name on the hub."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from landwater.base.hashing import file_sha256, stamp, text_sha256
from landwater.base.settings import PromptOptions
from landwater.models import hub, lookup
from landwater.models.catalog import HubModel, catalog
from landwater.models.lookup import DEFAULT_QUANTIZATION
from landwater.models.names import HubName, parse_hub_name, require_known
from landwater.models.parts import local_parts, model_name, quantization_of

_CONVERTER_INPUTS = re.compile(r"config\.json|tokenizer.*\.json|chat_template|.*\.safetensors")


@dataclass(frozen=True)
class Source:
    """Where weights come from: a `hub_model`, local GGUF `paths`, or a safetensors `folder`.

    Only `fetch` downloads weights or converts them.
    """

    name: str
    hub_model: HubModel | None = None
    paths: tuple[Path, ...] = ()
    folder: Path | None = None

    @property
    def prompt(self) -> PromptOptions:
        """The prompt options that the catalog sets for this model."""
        return self.hub_model.prompt if self.hub_model else PromptOptions()

    @property
    def is_here(self) -> bool:
        """Whether `fetch` has nothing to download or convert."""
        if target := self._converted_path():
            return target.is_file()
        return self.hub_model is None or hub.is_ready(self.hub_model)

    @property
    def download_bytes(self) -> int:
        """How much `fetch` would still download."""
        return hub.bytes_to_download(self.hub_model) if self.hub_model and not self.is_here else 0

    @property
    def weights_bytes(self) -> int:
        """The memory that the weights take, which is the GGUF's size, without any context.

        For a model that is not converted yet, this is an estimate within about 1%.
        """
        if (target := self._converted_path()) and target.is_file():
            return target.stat().st_size
        if self.hub_model:
            return self.hub_model.weights_bytes
        if self.folder:
            from landwater.models.convert import converted_bytes

            with self._explaining_refusal():
                return converted_bytes(self.folder, DEFAULT_QUANTIZATION)
        return sum(path.stat().st_size for path in self.paths)

    def smaller_quantizations(self) -> dict[str, int]:
        """`--model` names of the smaller weights on offer, with their bytes, largest first.

        This asks the hub. It is empty for local files, and when the hub cannot be reached.
        """
        if self.hub_model:
            with suppress(hub.UnreachableError):
                return lookup.smaller_quantizations(self.hub_model)
        return {}

    def fetch(self) -> tuple[Path, ...]:
        """Return the GGUF's parts in order, after downloading and converting them if need be."""
        if not (target := self._converted_path()):
            paths = tuple(hub.download(self.hub_model)) if self.hub_model else self.paths
        elif not target.is_file():
            self._convert(target)
        if self.hub_model and self.hub_model.listing:
            lookup.save(self.hub_model)
        return (target,) if target else paths

    def _convert(self, target: Path) -> None:
        from landwater.models.convert import convert

        created = [folder for folder in target.parents if not folder.exists()]
        try:
            with self._explaining_refusal():
                if self.hub_model:
                    with hub.deleted_if_refused(self.hub_model):
                        folder = hub.download(self.hub_model)[0].parent
                        convert(folder, target, quantization_of(target.name) or "")
                elif self.folder:
                    convert(self.folder, target)
                    for stale in set(target.parents[1].glob("*/*.gguf")) - {target}:
                        shutil.rmtree(stale.parent, ignore_errors=True)
        finally:
            for folder in created:
                with suppress(OSError):  # Only a failure leaves them empty.
                    folder.rmdir()

    @contextmanager
    def _explaining_refusal(self) -> Iterator[None]:
        """Add to the converter's reason for refusing a model how else to get a GGUF of it."""
        from landwater.models.checkpoint import UnsupportedError

        try:
            yield
        except UnsupportedError as error:
            if model := self.hub_model:
                raise lookup.cannot_convert(HubName(model.repo), error, model.listing) from error
            raise lookup.cannot_convert(self.folder or Path(), error) from error

    def _converted_path(self) -> Path | None:
        """Where the conversion is kept. For a folder, the path changes whenever its files do."""
        root = hub.models_folder().absolute()
        if self.folder:
            files = sorted(
                p for p in self.folder.iterdir() if p.is_file() and _CONVERTER_INPUTS.match(p.name)
            )
            place, state = text_sha256(repr(self.folder)), text_sha256("".join(map(stamp, files)))
            return root / "converted" / place[:12] / state[:12] / f"{self.name}-Q8_0.gguf"
        converted = self.hub_model and self.hub_model.converted
        return root / converted if converted else None


def hashes(paths: tuple[Path, ...], *, afresh: bool = False) -> list[str]:
    return [file_sha256(path, afresh=afresh) for path in paths]


def find_source(model: str) -> Source:
    """Resolve `--model`. A name on the hub is looked up, but no weights are downloaded."""
    require_known(model)
    if model.lower() in catalog():
        return Source(model.lower(), catalog()[model.lower()])
    if name := parse_hub_name(model):
        pinned = lookup.look_up(name)
        return Source(_run_name(name, pinned), pinned)
    path = Path(model).expanduser()
    if path.is_dir():
        from landwater.models.checkpoint import require_model

        require_model(path)
        return Source(path.resolve().name, folder=path.resolve())
    return Source(model_name(path.name), paths=tuple(part.absolute() for part in local_parts(path)))


def _run_name(name: HubName, model: HubModel) -> str:
    """The model's name in runs. It tells quantizations and training checkpoints apart."""
    file, repo = PurePosixPath(model.files[0].name), name.repo.partition("/")[2]
    if name.file:
        return model_name(file.name)
    quantization = quantization_of(model.converted or str(file))
    parts = [re.sub(r"(?i)[-_.]gguf$", "", repo)]
    if quantization not in (None, quantization_of(repo)) and (
        not model.converted or quantization != DEFAULT_QUANTIZATION
    ):
        parts.append(str(quantization))
    if name.revision and name.revision != "main":
        parts.append(name.revision[:8] if name.revision == model.revision else name.revision)
    return "-".join(parts)
