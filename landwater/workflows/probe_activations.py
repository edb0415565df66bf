"""Read a model's activations at place names into a probe's folder, and open them again."""

import logging
import time
from pathlib import Path

import pandas as pd

from landwater.asking.activations import ActivationReader
from landwater.backends.base import Backend
from landwater.base.files import to_json, write_text
from landwater.base.progress_bar import progress_bar
from landwater.probes.places import prompted, read_places, with_region_first
from landwater.store.activations import Activations
from landwater.store.arithmetic import STOCK
from landwater.store.probe_settings import Inputs, Reading
from landwater.store.record import ProbeRecord, Worker, read_json
from landwater.workflows.probe_folder import (
    ACTIVATIONS,
    ProbeFolder,
    lacks_activations,
    require_no_activations,
)

log = logging.getLogger(__name__)
_NAMES, _PLACES = Path(ACTIVATIONS, "names.json"), Path(ACTIVATIONS, "places.csv")


def shown_names(places: pd.DataFrame, inputs: Inputs) -> pd.Series:
    return places["name"].map(with_region_first) if inputs.region_first else places["name"]


def stored_places(folder: Path) -> pd.DataFrame:
    if not (folder / _PLACES).is_file():
        raise lacks_activations(folder)
    return read_places(folder / _PLACES)


def _stored(folder: Path, record: ProbeRecord) -> Activations | None:
    if not ((reading := record.reading) and (path := folder / _NAMES).is_file()):
        return None
    return Activations(path.parent, read_json(path)["names"], reading.layers, reading.width)


def open_activations(source: Path, folder: ProbeFolder[ProbeRecord]) -> Activations:
    """Open the activations in `source`. Their hash is checked against `folder`'s, or recorded."""
    if not (activations := _stored(source, folder.record)):
        raise lacks_activations(source)
    folder.check(activations)
    return activations


def read_activations(
    folder: ProbeFolder[ProbeRecord], places: pd.DataFrame, backend: Backend
) -> Activations:
    """Read the blocks that the folder lacks. If it lacks none, no model is loaded."""
    stored = _stored(folder.path, folder.record)
    if not stored:
        require_no_activations(folder.path)
    if not stored or stored.missing():
        _read_missing(folder, stored, places, backend)
    write_text(folder.path / _PLACES, places.to_csv(index=False, lineterminator="\n"))
    return open_activations(folder.path, folder)


def _read_missing(
    folder: ProbeFolder[ProbeRecord],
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
    missing = activations.missing()
    left = sum(len(activations.texts_of(block)) for block in missing)
    activations.require_room(left)
    worker = Worker(
        engine=backend.compute.engine,
        threads=backend.threads,
        lanes=backend.lanes(max(map(len, reader.tokens.values()))),
        machine=origin.machines[0],
    )
    log.info("Reading %d layers at %s names into %s", layers, f"{len(texts):,}", folder.path)
    with progress_bar(len(texts), done=len(texts) - left, unit="names") as bar:
        for block in missing:
            started, decoded = time.perf_counter(), backend.decoded_tokens
            values = reader.read([texts[name] for name in activations.texts_of(block)])
            seconds, tokens = time.perf_counter() - started, backend.decoded_tokens - decoded
            folder.add_work(worker, values.shape[1], seconds=seconds, decoded_tokens=tokens)
            folder.save()  # First, so that no block is stored without its record.
            activations.write(block, values)
            bar.update(values.shape[1])
