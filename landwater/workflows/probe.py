"""Read a model's activations at place names, fit probes to them, and store the result."""

import logging
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from landwater.asking.weights import describe_weights
from landwater.backends.base import Backend
from landwater.backends.choose import choose_backend
from landwater.backends.resources import usable_cores
from landwater.base.hashing import text_sha256
from landwater.base.options import PROBE_PROMPT, ProbeOptions
from landwater.base.settings import Compute, read_toml
from landwater.errors import InputError
from landwater.figures.probes import depth_chart, predicted_map
from landwater.probes.fitting import Fit, fit_probes
from landwater.probes.places import BUILTIN, places_sha256, read_places
from landwater.probes.results import Probe, layer_fits, prediction_table
from landwater.probes.splits import TEST, TRAIN, split
from landwater.probes.task_probe import TaskProbe
from landwater.store.activations import Activations
from landwater.store.folder import claim
from landwater.store.probe_settings import Fitting, Inputs, Method, PlacesUsed
from landwater.store.record import (
    ProbeRecord,
    TaskProbeRecord,
    kind_of,
    read_record_as,
)
from landwater.workflows.probe_activations import (
    open_activations,
    read_activations,
    shown_names,
    stored_places,
)
from landwater.workflows.probe_folder import ProbeFolder
from landwater.workflows.probe_task import QUESTION_OPTIONS, probe_task
from landwater.workflows.spec import RUNS, locate_files, slug

log = logging.getLogger(__name__)


def with_config(options: ProbeOptions, path: Path) -> ProbeOptions:
    """A TOML file's options, with any that `options` sets. Files are found from its folder."""
    stored = ProbeOptions.of(read_toml(path), path)
    if stored.overwrite:  # Config files are passed around.
        raise InputError(f"{path}: a file may not allow replacing a fit; use --overwrite instead")
    return ProbeOptions.of(locate_files(stored.given, path.parent) | options.given)


def probe(options: ProbeOptions) -> Probe | TaskProbe:
    """Read the activations that the folder lacks, then fit, score and draw the probe."""
    if not (options.model or options.reuse):
        raise InputError("give --model, or --reuse FOLDER to fit stored activations again")
    if options.reuse:
        options.refuse(
            ["kernels", "lanes", "numa"], "does nothing with --reuse, which runs no model"
        )
    source = Path(options.reuse) if options.reuse else None
    if options.task is not None or (source and kind_of(source) is TaskProbeRecord):
        return probe_task(options)
    options.refuse(QUESTION_OPTIONS, "needs --task, and does nothing to a probe of names")
    compute = Compute.of(options.pick("kernels", "threads", "lanes", "numa"))
    reused = read_record_as(ProbeRecord, source) if source else None
    if source and not options.places:
        places = stored_places(source)
    else:
        places = read_places(Path(options.places or BUILTIN))
    hold_out = options.hold_out or ("file" if "is_test" in places else "names")
    method = Method.of(options.pick("target", "mlp", "seed") | {"hold_out": hold_out})
    sides = split(places, hold_out, method.seed)

    backend = choose_backend(options.model or "", compute)  # It fetches nothing until it is used.
    wanted = _record(options, places, reused, backend)
    path = Path(options.out or source or RUNS / _folder_name(wanted))
    with claim(path, ProbeRecord) as stored:
        for where, other, flag in ((source, reused, "--reuse"), (path, stored, "--out")):
            if other and (differences := other.differences(wanted)):
                raise InputError(
                    f"{where} holds a probe that differs in its {' and '.join(differences)}; "
                    f"choose another {flag}"
                )
        if stored and "kernels" in options.given:
            stored.origin.require_kernels(options.kernels, path)
        if stored and _has_fit(folder := ProbeFolder(path, stored), method, sides, options):
            log.info("%s is finished; nothing to fit", path)
        else:
            folder = ProbeFolder(path, reused or stored or wanted)
            if source:
                activations = open_activations(source, folder)
            else:
                activations = read_activations(folder, places, backend)
            started = time.perf_counter()
            fit = fit_places(activations, wanted.inputs, places, sides, method, compute.threads)
            layers = layer_fits(places.loc[sides == TEST, ["lat", "lon"]].to_numpy(), fit)
            seconds = round(time.perf_counter() - started, 1)
            fitting = Fitting(method=method, layers=layers, seconds=seconds)
            folder.note(inputs=wanted.inputs)
            folder.store_fit(prediction_table(places, sides, fit), fitting)
        result = Probe.open(path)
        folder.finish(result.scores, lambda: (predicted_map(result), depth_chart([result])))
    return result


def _record(
    options: ProbeOptions, places: pd.DataFrame, reused: ProbeRecord | None, backend: Backend
) -> ProbeRecord:
    """The record that the options ask for. Those that are not given are taken from `reused`."""
    if re.search(r"\{\s*(name|place)?\s*\}", options.prompt or ""):
        raise InputError("the name always follows the prompt; remove the {…} and what follows")
    name = Path(options.places).name if options.places else "Natural Earth"
    used = PlacesUsed(name=name, builtin=not options.places, sha256=places_sha256(places))
    inputs = Inputs(places=used, prompt=PROBE_PROMPT, region_first=False)
    if reused:
        if not options.places:
            used = reused.inputs.places.model_copy(update={"sha256": used.sha256})
        inputs = reused.inputs.model_copy(update={"places": used})
    model = (
        describe_weights(backend.source, backend.paths)
        if options.model
        else reused and reused.model
    )
    given = {key: options.given[key] for key in options.given.keys() & {"prompt", "region_first"}}
    return ProbeRecord.of({"model": model, "inputs": inputs.model_copy(update=given)})


def _folder_name(record: ProbeRecord) -> str:
    inputs = record.inputs
    parts = [record.model.name, "probe", Path(inputs.places.name).stem]
    parts += [] if inputs.prompt == PROBE_PROMPT else [f"prompt-{text_sha256(inputs.prompt)[:6]}"]
    return slug(*parts, "region-first" * inputs.region_first)


def _has_fit(
    folder: ProbeFolder[ProbeRecord], method: Method, sides: np.ndarray, options: ProbeOptions
) -> bool:
    stored = folder.record.fitting.method if folder.record.fitting else method
    flags = [options.flag(name) for name, value in method if value != getattr(stored, name)]
    if not folder.has_fit(flags, overwrite=options.overwrite):
        return False
    same_split = np.array_equal(Probe.open(folder.path).places["split"], sides)
    return same_split or folder.has_fit(["split"], overwrite=options.overwrite)


def fit_places(
    activations: Activations,
    inputs: Inputs,
    places: pd.DataFrame,
    sides: np.ndarray,
    method: Method,
    threads: int | None,
) -> Fit:
    shown = places.assign(name=shown_names(places, inputs))
    log.info("Fitting a probe to each layer")
    train, test = shown[sides == TRAIN], shown["name"][sides == TEST].tolist()
    with threadpool_limits(threads or usable_cores()):
        return fit_probes(activations, train, test, **method.model_dump(exclude={"hold_out"}))
