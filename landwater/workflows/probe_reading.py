"""Fill a probe folder's activations/: the blocks, the names in their order, and the places."""

import logging
import re
import time
from pathlib import Path

import pandas as pd

from landwater.backends.llama.weights import describe_weights
from landwater.base.files import write_text
from landwater.base.hashing import text_sha256
from landwater.base.options import PROBE_PROMPT, ProbeOptions
from landwater.base.settings import Compute
from landwater.errors import InputError
from landwater.models.weights import find_source
from landwater.probes.activations import Activations
from landwater.probes.places import places_sha256, prompted, read_places, with_region_first
from landwater.probes.record import (
    ACTIVATIONS,
    Inputs,
    PlacesUsed,
    ProbeRecord,
    Reading,
    write_probe_record,
)
from landwater.store.arithmetic import STOCK
from landwater.store.record import read_json, to_json
from landwater.workflows.collect import progress_bar

log = logging.getLogger(__name__)
_NAMES, _PLACES = "names.json", "places.csv"


def inputs_of(
    options: ProbeOptions, places: pd.DataFrame, reused: Inputs | None
) -> tuple[Inputs, tuple[Path, ...]]:
    """What is left out is as in `reused`. The paths are the weights', if a model is named."""
    name = Path(options.places).name if options.places else "Natural Earth"
    used = PlacesUsed(name=name, builtin=not options.places, sha256=places_sha256(places))
    values = dict(reused) if reused else {"prompt": PROBE_PROMPT, "region_first": False}
    if options.places or not reused:
        values["places"] = used
    if options.prompt is not None:
        if re.search(r"\{\s*(name|place)?\s*\}", options.prompt):
            raise InputError("the name always follows the prompt; remove the {…} and what follows")
        values["prompt"] = options.prompt
    values["region_first"] = values["region_first"] or options.region_first
    paths: tuple[Path, ...] = ()
    if options.model:
        source = find_source(str(options.model))
        values["model"] = describe_weights(source, paths := source.fetch())
    return Inputs.of(values), paths


def folder_name(inputs: Inputs) -> str:
    parts = [inputs.model.name, "probe", Path(inputs.places.name).stem]
    parts += [] if inputs.prompt == PROBE_PROMPT else [f"prompt-{text_sha256(inputs.prompt)[:6]}"]
    parts += ["region-first"] * inputs.region_first
    return re.sub(r"[^\w.]+", "-", "-".join(parts)).strip("-.").lower()


def shown_names(places: pd.DataFrame, inputs: Inputs) -> pd.Series:
    return places["name"].map(with_region_first) if inputs.region_first else places["name"]


def _unread(folder: Path) -> InputError:
    return InputError(
        f"{folder} does not hold all of its activations; to read them, repeat its "
        "`landwater probe` command with --model, and with another --out if it is finished"
    )


def stored_places(folder: Path) -> pd.DataFrame:
    if not (path := folder / ACTIVATIONS / _PLACES).is_file():
        raise _unread(folder)
    return read_places(path)


def _stored(folder: Path, record: ProbeRecord) -> Activations | None:
    if not (path := folder / ACTIVATIONS / _NAMES).is_file():
        return None
    reading = record.reading
    return Activations(path.parent, read_json(path)["names"], reading.layers, reading.width)


def whole_activations(folder: Path, record: ProbeRecord) -> Activations:
    if not (activations := _stored(folder, record)) or activations.missing():
        raise _unread(folder)
    return activations


def read(
    folder: Path,
    record: ProbeRecord | None,
    inputs: Inputs,
    paths: tuple[Path, ...],
    places: pd.DataFrame,
    compute: Compute,
) -> tuple[ProbeRecord, Activations]:
    """Read the blocks that the folder lacks. If it lacks none, no model is loaded."""
    activations = _stored(folder, record) if record else None
    if not activations and any((folder / ACTIVATIONS).glob("[!.]*")):
        raise InputError(
            f"{folder / ACTIVATIONS} holds files that are not this probe's; move them, or choose "
            "another --out"
        )
    if not (record and activations) or activations.missing():
        record, activations = _read(folder, record, activations, inputs, paths, places, compute)
    if not record.reading.sha256:
        hashed = record.reading.model_copy(update={"sha256": activations.sha256()})
        record = record.model_copy(update={"reading": hashed})
    write_text(folder / ACTIVATIONS / _PLACES, places.to_csv(index=False, lineterminator="\n"))
    return record, activations


def _read(
    folder: Path,
    record: ProbeRecord | None,
    activations: Activations | None,
    inputs: Inputs,
    paths: tuple[Path, ...],
    places: pd.DataFrame,
    compute: Compute,
) -> tuple[ProbeRecord, Activations]:
    from landwater.backends.llama.activations import ActivationReader

    texts = {name: prompted(inputs.prompt, name) for name in shown_names(places, inputs)}
    if record and activations and record.arithmetic == STOCK:
        compute = compute.model_copy(update={"kernels": "stock"})
    reader = ActivationReader(paths[0], compute, [*texts.values()], bare=not inputs.prompt.strip())
    if notice := reader.arithmetic.notice:
        log.warning("%s", notice)
    origin = reader.arithmetic.origin
    if not (record and activations):
        first = next(iter(texts.values()))
        model = inputs.model.model_copy(update={"architecture": reader.model.architecture})
        reading = Reading(
            layers=reader.layers, width=reader.width, text=first, tokens=reader.tokens[first]
        )
        record = ProbeRecord(
            arithmetic=reader.arithmetic.name,
            inputs=inputs.model_copy(update={"model": model}),
            reading=reading,
        )
        names = sorted(texts, key=lambda name: (len(reader.tokens[texts[name]]), name))
        activations = Activations(folder / ACTIVATIONS, names, reader.layers, reader.width)
        write_probe_record(folder, record)
        write_text(activations.folder / _NAMES, to_json({"names": names}))
    record.origin.require_joinable(origin, folder)
    missing, before = activations.missing(), record.reading
    left = sum(len(activations.texts_of(block)) for block in missing)
    activations.require_room(left)
    [machine] = origin.machines
    machines = before.machines + (machine,) * (machine not in before.machines)
    log.info("Reading %d layers at %s names into %s", reader.layers, f"{len(texts):,}", folder)
    started = time.perf_counter()
    with progress_bar(len(texts), done=len(texts) - left, unit="names") as bar:
        for block in missing:
            some = activations.texts_of(block)
            activations.write(block, reader.read([texts[name] for name in some]))
            spent = {
                "decoded_tokens": before.decoded_tokens + reader.work.tokens,
                "seconds": round(before.seconds + time.perf_counter() - started, 1),
                "machines": machines,
            }
            record = record.model_copy(update={"reading": before.model_copy(update=spent)})
            write_probe_record(folder, record)
            bar.update(len(some))
    return record, activations
