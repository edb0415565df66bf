"""Read a model's activations at place names, fit probes to them, and store the result."""

import logging
import re
import shlex
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from landwater.asking.weights import describe_weights
from landwater.backends.base import Backend
from landwater.backends.choose import choose_backend
from landwater.backends.resources import usable_cores
from landwater.base.files import write_text
from landwater.base.hashing import text_sha256
from landwater.base.probe_options import PROBE_PROMPT, ProbeOptions
from landwater.base.settings import Compute, read_toml
from landwater.errors import InputError
from landwater.figures import style
from landwater.figures.probes import depth_chart, predicted_map
from landwater.models.names import locate_model
from landwater.probes.fitting import Fit, fit_probes
from landwater.probes.places import BUILTIN, places_sha256, read_places
from landwater.probes.results import Probe, layer_fits, write_predictions
from landwater.probes.splits import TEST, TRAIN, split
from landwater.probes.task_probe import TaskProbe
from landwater.store.activations import Activations
from landwater.store.folder import Folder, claim
from landwater.store.probe_settings import Fitting, Inputs, Method, PlacesUsed
from landwater.store.read import edited_files
from landwater.store.record import (
    DEPTH,
    MAP,
    PREDICTIONS,
    SCORES,
    ProbeRecord,
    TaskProbeRecord,
    kind_of,
    read_record_as,
    to_json,
)
from landwater.tasks.choose import is_task_file
from landwater.truth.choose import NAMED
from landwater.workflows.collect import progress_bar
from landwater.workflows.probe_activations import (
    open_activations,
    read_activations,
    shown_names,
    stored_places,
)
from landwater.workflows.probe_task import QUESTION_OPTIONS, probe_task

log = logging.getLogger(__name__)

_FILES = ("places", "at", "template", "out", "reuse")


def with_config(options: ProbeOptions, path: Path) -> ProbeOptions:
    """A TOML file's options, with any that `options` sets. Files are found from its folder."""
    stored = ProbeOptions.of(read_toml(path), path)
    if stored.overwrite:  # Config files are passed around.
        raise InputError(f"{path}: a file may not allow replacing a fit; use --overwrite instead")
    files = {key: str(name) for key, name in stored.pick(*_FILES).items() if name}
    if is_task_file(str(stored.task)):
        files["task"] = str(stored.task)
    if stored.truth not in NAMED:
        files["truth"] = str(stored.truth)
    located = {key: path.parent / Path(name).expanduser() for key, name in files.items()}
    model = {"model": locate_model(str(stored.model), path.parent)} if stored.model else {}
    return ProbeOptions.of(stored.given | located | model | options.given)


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
    path = Path(options.out or source or Path("runs", _folder_name(wanted)))
    with claim(path, ProbeRecord) as stored:
        for where, other, flag in ((source, reused, "--reuse"), (path, stored, "--out")):
            if other and (differences := other.differences(wanted)):
                raise InputError(
                    f"{where} holds a probe that differs in its {' and '.join(differences)}; "
                    f"choose another {flag}"
                )
        if stored and "kernels" in options.given:
            stored.origin.require_kernels(options.kernels, path)
        if stored and _has_fit(path, stored, method, sides, overwrite=options.overwrite):
            log.info("%s is finished; nothing to fit", path)
            return _score_and_draw(Folder(path, stored))
        folder = Folder(path, reused or stored or wanted)
        if source:
            activations = open_activations(source, folder)
        else:
            activations = read_activations(folder, places, backend)
        started = time.perf_counter()
        fit = fit_places(activations, wanted.inputs, places, sides, method, compute.threads)
        layers = layer_fits(places.loc[sides == TEST, ["lat", "lon"]].to_numpy(), fit)
        seconds = round(time.perf_counter() - started, 1)
        # Until the predictions are replaced, no record may vouch for them.
        folder.save(inputs=wanted.inputs, fitting=None, sha256={})
        write_predictions(path, places, sides, fit)
        folder.note(fitting=Fitting(method=method, layers=layers, seconds=seconds))
        folder.seal(PREDICTIONS)
        return _score_and_draw(folder)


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
    parts += ["region-first"] * inputs.region_first
    return re.sub(r"[^\w.]+", "-", "-".join(parts)).strip("-.").lower()


def _has_fit(
    path: Path, record: ProbeRecord, method: Method, sides: np.ndarray, *, overwrite: bool
) -> bool:
    """Whether the folder holds the wanted fit. Raises if another would be lost unasked."""
    if not record.fitting:
        return False
    edited = edited_files(path, record, record.results)
    differences = [name for name, value in method if value != getattr(record.fitting.method, name)]
    if not (edited or differences):
        if not (path / PREDICTIONS).is_file():
            return False
        if np.array_equal(Probe.open(path).places["split"], sides):
            return True
    if overwrite:
        return False
    flags = " and ".join(map(ProbeOptions.flag, differences))
    problem = f"holds a fit with another {flags or 'split'}"
    raise InputError(
        f"{path} {f'has an edited {edited[0]}' if edited else problem}; keep it by adding "
        f"--reuse {shlex.quote(str(path))} with a new --out, or replace it with --overwrite"
    )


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
    with (
        threadpool_limits(threads or usable_cores()),
        progress_bar(activations.layers, unit="layers") as bar,
    ):
        return fit_probes(
            activations,
            shown[sides == TRAIN],
            shown["name"][sides == TEST].tolist(),
            advance=bar.update,
            **method.model_dump(exclude={"hold_out"}),
        )


def _score_and_draw(folder: Folder[ProbeRecord]) -> Probe:
    """Write the scores and the figures, unless the folder has them."""
    path, record, result = folder.path, folder.record, Probe.open(folder.path)
    if not all(name in record.sha256 and (path / name).is_file() for name in record.results):
        write_text(path / SCORES, to_json(result.scores))
        style.save_small(predicted_map(result), path / MAP)
        style.save_small(depth_chart([result]), path / DEPTH)
        folder.seal(*record.results)
    return result
