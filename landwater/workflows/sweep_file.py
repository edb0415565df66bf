"""A sweep file: options of `run`, each held or varied, and a folder name for each combination."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from itertools import product
from pathlib import Path
from typing import Any

from landwater.backends.base import Cache
from landwater.base.hashing import text_sha256
from landwater.base.options import RunOptions
from landwater.base.settings import read_toml
from landwater.errors import InputError, LandwaterError
from landwater.questions.land_water import LAND_WATER
from landwater.tasks import TASKS
from landwater.tasks.choose import choose_task, is_task_file
from landwater.workflows.spec import RunSpec, locate_files, slug

MAX_RUNS = 1000
_PLURALS = {"models": "model", "tasks": "task", "phrasings": "phrasing", "readouts": "readout"}
_DEFAULTS = {field.name: field.default for field in fields(RunOptions)}
# `RunSpec.name` already tells the values of these apart.
_IN_NAME = {*_PLURALS.values(), "samples", "think", "temperature", "top_p", "top_k"}
_IN_NAME |= {"effort", "step", "stride", "points", "region", "at", "jitter", "seed", "examples"}
_LONGEST_VALUE = 24

Values = dict[str, Any]


@dataclass(frozen=True)
class _Setting:
    """One step along one axis of a sweep. `suffix` goes on the folder's name."""

    values: Values
    suffix: str = ""


@dataclass
class Planned:
    spec: RunSpec
    suffix: str
    prefix: str = ""

    @property
    def name(self) -> str:
        """Raises if the model cannot be found."""
        return slug(self.prefix, self.spec.name, self.suffix)


def read_sweep(path: Path, given: Values) -> list[Planned]:
    """`given` are options of `landwater run` that hold for every run, and beat the file's.

    Files are found from the config's folder. Each model's runs are together, so it loads once.
    """
    try:
        axes = _axes({k: v for k, v in read_toml(path).items() if k not in given})
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    if (count := math.prod(map(len, axes))) > MAX_RUNS:
        raise InputError(f"{path} lists {count:,} runs; split it into sweeps of {MAX_RUNS:,}")
    cache, runs = Cache(), []
    for settings in product(*axes):
        values = {key: value for setting in settings for key, value in setting.values.items()}
        # TOML has no null, so `false` leaves an option unset.
        values = {key: value for key, value in values.items() if value is not False}
        spec = RunSpec(RunOptions.of(locate_files(values, path.parent) | given, path), cache)
        runs.append(Planned(spec, "-".join(setting.suffix for setting in settings)))
    _refuse_unused([run.spec for run in runs])
    _disambiguate(runs, path)
    return runs


def _refuse_unused(specs: Sequence[RunSpec]) -> None:
    """Raise if an option acts in no run. One that acts in some is allowed in the others."""
    used = {name for each in specs for name in each.options.given.keys() - each.unused.keys()}
    for spec in specs:
        for name in spec.unused.keys() - used:
            spec.options.refuse([name], spec.unused[name])
        spec.unused.clear()


def _axes(config: Values) -> list[list[_Setting]]:
    """Where two set one option, the later holds."""
    tables = {key: _listed(key, config.pop(key, {})) for key in ("grids", "variants")}
    lists = {key: _listed(key, value) for key, value in _normalize_keys(config, _PLURALS).items()}
    if "model" not in lists:
        raise ValueError("the key 'models' is missing; add it")
    models = [m if isinstance(m, dict) else {"model": m} for m in lists.pop("model")]
    axes = [[_setting(_normalize_keys(model, {}), named="name" in model) for model in models]]
    axes.append([_Setting(values) for values in _questions(lists)])
    for key, values in lists.items():
        axes.append([_setting({key: value}, named=len(values) > 1) for value in values])
    for key, listed in tables.items():
        if not all(isinstance(table, dict) for table in listed):
            raise ValueError(f"{key} must list tables of options, such as [{{ step = 10 }}]")
        axes.append(
            [_setting(_normalize_keys(table, {}), named=key != "grids") for table in listed]
        )
    return axes


def _listed(key: str, value: Any) -> list[Any]:
    if value == []:
        raise ValueError(f"{key} is an empty list; give it a value or remove it")
    return value if isinstance(value, list) else [value]


def _normalize_keys(table: Values, plurals: dict[str, str]) -> Values:
    """Keys as `RunOptions` names them."""
    renamed = {plurals.get(key, key).replace("-", "_"): value for key, value in table.items()}
    if len(renamed) < len(table):
        raise ValueError("an option is given under two spellings; keep one")
    if "out" in renamed:
        raise ValueError("a sweep names its own folders; remove 'out', and use --out")
    if "key_env" in renamed:  # Sweep files are passed around.
        raise ValueError(
            "a file may not choose where a key goes; remove 'key_env', and use --key-env"
        )
    return renamed


def _questions(lists: dict[str, list[Any]]) -> list[Values]:
    """A task file has its own phrasing, and a readout that belongs to some tasks skips the rest."""
    phrasings, readouts = lists.pop("phrasing", [False]), lists.pop("readout", [False])
    special = [name for task in TASKS.values() for name in task.readouts]
    questions = []
    for task in map(str, lists.pop("task", [LAND_WATER])):
        supported = () if is_task_file(task) else choose_task(task).task.readouts
        fitting = [
            False if name in special and name not in supported else name for name in readouts
        ]
        questions += [
            {"task": task, "phrasing": phrasing, "readout": readout}
            for phrasing in ([False] if is_task_file(task) else phrasings)
            for i, readout in enumerate(fitting)
            if readout or False not in fitting[:i]
        ]
    for key, values in (("phrasing", phrasings), ("readout", readouts)):
        for value in filter(None, values):
            if all(each[key] != value for each in questions):
                raise ValueError(f"the {key} {value!r} applies to none of the tasks; remove it")
    return questions


def _setting(values: Values, *, named: bool) -> _Setting:
    name = values.pop("name") if named and "name" in values else None
    parts = [
        key if value is True else f"{key}-{_short(value)}"
        for key, value in values.items()
        if named and key not in _IN_NAME and value not in (None, _DEFAULTS.get(key))
        if value is not False
    ]
    return _Setting(values, "-".join(parts) if name is None else str(name))


def _short(value: Any) -> str:
    """Text that a folder's name cannot hold whole ends in a hash of it."""
    text = json.dumps(value, default=str) if isinstance(value, dict) else str(value)
    short = slug(text)[:_LONGEST_VALUE]
    return short if short == text else f"{short}-{text_sha256(text)[:6]}"


def _disambiguate(runs: Sequence[Planned], path: Path) -> None:
    """Give models of one name a prefix: the parts of their paths that differ."""
    by_model = defaultdict(list)
    for run in runs:
        with suppress(LandwaterError):  # A model that is not found fails only its own runs.
            name = run.spec.asker.name.lower()
            by_model[name].append((run, Path(run.spec.options.model).parts))
    for namesakes in by_model.values():
        shared = set.intersection(*(set(parts) for _, parts in namesakes))
        for run, parts in namesakes:
            run.prefix = "-".join(part for part in parts[:-1] if part not in shared)
    for name, times in Counter(run.name for some in by_model.values() for run, _ in some).items():
        if times > 1:
            raise InputError(f"{path} lists the run {name} twice; remove or rename one")
