"""Fill a probe's activations/ folder, and open it again."""

import datetime
import logging
import time
from pathlib import Path

import pandas as pd

from landwater.asking.activations import ActivationReader
from landwater.backends.base import Backend
from landwater.base.files import write_text
from landwater.errors import InputError
from landwater.probes.places import prompted, read_places, with_region_first
from landwater.store.activations import Activations
from landwater.store.arithmetic import STOCK
from landwater.store.folder import Folder
from landwater.store.probe_settings import Inputs, Reading
from landwater.store.record import ProbeRecord, Worker, read_json, to_json
from landwater.workflows.collect import progress_bar

log = logging.getLogger(__name__)
ACTIVATIONS = "activations"
_NAMES, _PLACES = Path(ACTIVATIONS, "names.json"), Path(ACTIVATIONS, "places.csv")


def shown_names(places: pd.DataFrame, inputs: Inputs) -> pd.Series:
    return places["name"].map(with_region_first) if inputs.region_first else places["name"]


def _incomplete(folder: Path) -> InputError:
    return InputError(
        f"{folder} does not hold all of its activations; to read them, repeat its "
        "`landwater probe` command with --model, and with another --out if it is finished"
    )


def stored_places(folder: Path) -> pd.DataFrame:
    if not (folder / _PLACES).is_file():
        raise _incomplete(folder)
    return read_places(folder / _PLACES)


def _stored(folder: Path, record: ProbeRecord) -> Activations | None:
    if not ((reading := record.reading) and (path := folder / _NAMES).is_file()):
        return None
    return Activations(path.parent, read_json(path)["names"], reading.layers, reading.width)


def open_activations(source: Path, folder: Folder[ProbeRecord]) -> Activations:
    """Open the activations in `source`. Their hash is checked against `folder`'s, or recorded."""
    reading, activations = folder.record.reading, _stored(source, folder.record)
    if not (reading and activations) or activations.missing():
        raise _incomplete(source)
    sha256 = checked_sha256(activations, reading.sha256)
    folder.note(reading=reading.model_copy(update={"sha256": sha256}))
    return activations


def checked_sha256(activations: Activations, recorded: str | None) -> str:
    """Hash the activations, and raise if another hash is recorded."""
    if recorded not in (None, sha256 := activations.sha256()):
        raise InputError(
            f"{activations.folder} has changed since it was read; restore it, or delete it and "
            "repeat the probe with --model"
        )
    return sha256


def require_no_others(folder: Path) -> None:
    """Raise if a new probe would write over someone's files."""
    if any((path := folder / ACTIVATIONS).glob("[!.]*")):
        raise InputError(
            f"{path} holds files that are not this probe's; move them, or choose another --out"
        )


def read_activations(
    folder: Folder[ProbeRecord], places: pd.DataFrame, backend: Backend
) -> Activations:
    """Read the blocks that the folder lacks. If it lacks none, no model is loaded."""
    stored = _stored(folder.path, folder.record)
    if not stored:
        require_no_others(folder.path)
    if not stored or stored.missing():
        _read_missing(folder, stored, places, backend)
    write_text(folder.path / _PLACES, places.to_csv(index=False, lineterminator="\n"))
    return open_activations(folder.path, folder)


def _read_missing(
    folder: Folder[ProbeRecord],
    activations: Activations | None,
    places: pd.DataFrame,
    backend: Backend,
) -> None:
    inputs = folder.record.inputs
    texts = {name: prompted(inputs.prompt, name) for name in shown_names(places, inputs)}
    if activations and folder.record.arithmetic == STOCK:
        backend = backend.using(kernels="stock")
    reader = ActivationReader(backend, [*texts.values()], bare=not inputs.prompt.strip())
    if notice := backend.notice:
        log.warning("%s", notice)
    origin, layers, width = backend.origin, reader.layers, reader.width
    if not activations:
        first = next(iter(texts.values()))
        folder.forget_workers()
        folder.save(
            model=folder.record.model.model_copy(
                update={"architecture": backend.tokenizer.architecture}
            ),
            arithmetic=origin.arithmetic,
            reading=Reading(layers=layers, width=width, text=first, tokens=reader.tokens[first]),
            fitting=None,
            sha256={},
        )
        names = sorted(texts, key=lambda name: (len(reader.tokens[texts[name]]), name))
        write_text(folder.path / _NAMES, to_json({"names": names}))
        activations = Activations(folder.path / _NAMES.parent, names, layers, width)
    folder.admit(origin)
    before, missing = folder.record, activations.missing()
    left = sum(len(activations.texts_of(block)) for block in missing)
    activations.require_room(left)
    now, started = datetime.datetime.now(datetime.UTC), time.perf_counter()
    worker = Worker(
        started=now.isoformat(timespec="seconds"),
        engine=backend.compute.engine,
        threads=backend.threads,
        lanes=backend.lanes(max(map(len, reader.tokens.values()))),
        machine=origin.machines[0],
    )
    log.info("Reading %d layers at %s names into %s", layers, f"{len(texts):,}", folder.path)
    with progress_bar(len(texts), done=len(texts) - left, unit="names") as bar:
        for block in missing:
            values = reader.read([texts[name] for name in activations.texts_of(block)])
            worker = worker.model_copy(update={"points": worker.points + values.shape[1]})
            folder.save(  # First, so that no block is stored without its machine.
                stints=(*before.stints, worker),
                decoded_tokens=before.decoded_tokens + backend.decoded_tokens,
                seconds=round(before.seconds + time.perf_counter() - started, 1),
            )
            activations.write(block, values)
            bar.update(values.shape[1])
