"""Read a model's activations at place names, fit probes to them, and store the result."""

import logging
import shlex
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from landwater.backends.llama.resources import usable_cores
from landwater.base.files import write_text
from landwater.base.options import ProbeOptions
from landwater.base.settings import Compute, read_toml
from landwater.errors import InputError
from landwater.figures import style
from landwater.figures.probes import depth_chart, predicted_map
from landwater.models.names import locate_model
from landwater.probes.activations import Activations
from landwater.probes.fitting import Fit, fit_probes
from landwater.probes.places import BUILTIN, read_places
from landwater.probes.record import (
    DEPTH,
    PREDICTIONS,
    RESULTS,
    Fitting,
    Inputs,
    Method,
    ProbeRecord,
    read_probe_record,
    write_probe_record,
)
from landwater.probes.results import Probe, layer_fits, write_predictions
from landwater.probes.splits import TEST, TRAIN, split
from landwater.store.folder import locked
from landwater.store.read import stored_sha256
from landwater.store.record import MAP, RECORD, SCORES, is_probe, to_json
from landwater.workflows import probe_reading as reading
from landwater.workflows.collect import progress_bar

log = logging.getLogger(__name__)


def with_config(options: ProbeOptions, path: Path) -> ProbeOptions:
    """A TOML file's options, with any that `options` sets. Files are found from its folder."""
    stored = ProbeOptions.of(read_toml(path), path)
    if stored.overwrite:  # Config files are passed around.
        raise InputError(f"{path}: a file may not allow replacing a fit; use --overwrite instead")
    files = {key: str(name) for key, name in stored.pick("places", "out", "reuse").items() if name}
    located = {key: path.parent / Path(name).expanduser() for key, name in files.items()}
    model = {"model": locate_model(str(stored.model), path.parent)} if stored.model else {}
    return ProbeOptions.of(stored.given | located | model | options.given)


def probe(options: ProbeOptions) -> Probe:
    """Read the activations that the folder lacks, then fit, score and draw the probe."""
    if not (options.model or options.reuse):
        raise InputError("give --model, or --reuse FOLDER to fit stored activations again")
    if options.reuse:
        options.refuse(
            ["kernels", "lanes", "numa"], "does nothing with --reuse, which runs no model"
        )
    compute = Compute.of(options.pick("kernels", "threads", "lanes", "numa"))
    reused = Path(options.reuse) if options.reuse else None
    earlier = read_probe_record(reused) if reused else None
    if options.places or not reused:
        places = read_places(Path(options.places or BUILTIN))
    else:
        places = reading.stored_places(reused)
    hold_out = options.hold_out or ("file" if "is_test" in places else "names")
    method = Method.of(options.pick("target", "mlp", "seed") | {"hold_out": hold_out})
    sides = split(places, hold_out, method.seed)

    inputs, paths = reading.inputs_of(options, places, earlier.inputs if earlier else None)
    folder = Path(options.out or reused or Path("runs", reading.folder_name(inputs)))
    with locked(folder):
        own = read_probe_record(folder) if is_probe(folder) else None
        if not own and any((folder / name).exists() for name in (RECORD, *RESULTS)):
            raise InputError(f"{folder} holds results that are no probe's; choose another --out")
        for path, found, flag in ((reused, earlier, "--reuse"), (folder, own, "--out")):
            if found and (other := found.inputs.differences(inputs)):
                raise InputError(
                    f"{path} holds a probe that differs in its {' and '.join(other)}; "
                    f"choose another {flag}"
                )
        if own and "kernels" in options.given:
            own.origin.require_kernels(options.kernels, folder)
        if own and (finished := _stored_fit(folder, own, method, sides, options.overwrite)):
            log.info("%s is finished; nothing to fit", folder)
            return finished
        if reused and earlier:
            record, activations = earlier, reading.whole_activations(reused, earlier)
        else:
            record, activations = reading.read(folder, own, inputs, paths, places, compute)
        started = time.perf_counter()
        fit = fit_places(activations, inputs, places, sides, method, compute)
        layers = layer_fits(places.loc[sides == TEST, ["lat", "lon"]].to_numpy(), fit)
        seconds = round(time.perf_counter() - started, 1)
        # Until the predictions are replaced, no record may vouch for them.
        own_places = record.inputs.model_copy(update={"places": inputs.places})
        record = ProbeRecord(
            arithmetic=record.arithmetic, inputs=own_places, reading=record.reading
        )
        write_probe_record(folder, record)
        write_predictions(folder, places, sides, fit)
        fitting = Fitting(method=method, layers=layers, seconds=seconds)
        return _score_and_draw(folder, record.model_copy(update={"fitting": fitting}))


def _stored_fit(
    folder: Path, record: ProbeRecord, method: Method, sides: np.ndarray, overwrite: bool
) -> Probe | None:
    """The folder's fit, if it is the wanted one. Raises if another would be lost unasked."""
    if not record.fitting:
        return None
    here = [name for name in record.sha256 if (folder / name).is_file()]
    edited = [name for name in here if stored_sha256(folder / name) != record.sha256[name]]
    differences = [name for name, value in method if value != getattr(record.fitting.method, name)]
    if not (edited or differences):
        if not (folder / PREDICTIONS).is_file():
            return None
        if np.array_equal((stored := Probe.open(folder)).places["split"], sides):
            return stored if set(RESULTS) <= set(here) else _score_and_draw(folder, record)
    if overwrite:
        return None
    flags = " and ".join(map(ProbeOptions.flag, differences))
    problem = f"holds a fit with another {flags or 'split'}"
    raise InputError(
        f"{folder} {f'has an edited {edited[0]}' if edited else problem}; keep it by adding "
        f"--reuse {shlex.quote(str(folder))} with a new --out, or replace it with --overwrite"
    )


def fit_places(
    activations: Activations,
    inputs: Inputs,
    places: pd.DataFrame,
    sides: np.ndarray,
    method: Method,
    compute: Compute,
) -> Fit:
    shown = places.assign(name=reading.shown_names(places, inputs))
    log.info("Fitting a probe to each layer")
    with (
        threadpool_limits(compute.threads or usable_cores()),
        progress_bar(activations.layers, unit="layers") as bar,
    ):
        return fit_probes(
            activations,
            shown[sides == TRAIN],
            shown["name"][sides == TEST].tolist(),
            advance=bar.update,
            **method.model_dump(exclude={"hold_out"}),
        )


def _score_and_draw(folder: Path, record: ProbeRecord) -> Probe:
    write_probe_record(folder, record)
    found = Probe.open(folder)
    write_text(folder / SCORES, to_json(found.scores))
    style.save_small(predicted_map(found), folder / MAP)
    style.save_small(depth_chart([found]), folder / DEPTH)
    hashes = {name: stored_sha256(folder / name) for name in RESULTS}
    write_probe_record(folder, record.model_copy(update={"sha256": hashes}))
    return found
