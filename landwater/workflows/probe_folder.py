"""The folder of a probe, of names or of a task: its activations, its one fit, and its results."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pandas as pd

from landwater.base.files import to_json, write_text
from landwater.errors import InputError
from landwater.figures.style import Figure, save_small
from landwater.store.activations import Activations
from landwater.store.folder import Folder
from landwater.store.probe_settings import Fitting, TaskFitting
from landwater.store.read import edited_files
from landwater.store.record import DEPTH, MAP, PREDICTIONS, SCORES, ProbeRecord, TaskProbeRecord

ACTIVATIONS = "activations"

AnyProbe = TypeVar("AnyProbe", bound=ProbeRecord | TaskProbeRecord)


def lacks_activations(folder: Path) -> InputError:
    return InputError(
        f"{folder} does not hold all of its activations; to read them, repeat its "
        "`landwater probe` command with --model, and with another --out if it is finished"
    )


def require_no_activations(folder: Path) -> None:
    """Raise if a new probe would write over someone's files."""
    if any((path := folder / ACTIVATIONS).glob("[!.]*")):
        raise InputError(
            f"{path} holds files that are not this probe's; move them, or choose another --out"
        )


class ProbeFolder(Folder[AnyProbe]):
    def has_fit(self, differences: list[str], *, overwrite: bool) -> bool:
        """Whether it holds the wanted fit. Raises if another would be lost without `overwrite`.

        `differences` names the settings in which the stored fit is not the wanted one.
        """
        if not self.record.fitting:
            return False
        edited = edited_files(self.path, self.record, self.record.results)
        if (edited or differences) and not overwrite:
            other = f"holds a fit with another {' and '.join(differences)}"
            raise InputError(
                f"{self.path} {f'has an edited {edited[0]}' if edited else other}; choose another "
                f"--out (--reuse {shlex.quote(str(self.path))} needs no model), or replace the fit "
                "with --overwrite"
            )
        return not (edited or differences) and (self.path / PREDICTIONS).is_file()

    def check(self, activations: Activations) -> None:
        """Raise unless the activations are whole and have the recorded hash. Note a first hash."""
        if not (reading := self.record.reading) or activations.missing():
            raise lacks_activations(activations.folder.parent)
        if reading.sha256 not in (None, sha256 := activations.sha256()):
            raise InputError(
                f"{activations.folder} has changed since it was read; restore it, or delete it and "
                "repeat the probe with --model"
            )
        self.note(reading=reading.model_copy(update={"sha256": sha256}))

    def store_fit(self, predictions: pd.DataFrame, fitting: Fitting | TaskFitting) -> None:
        self.save(fitting=None, sha256={})  # No record may vouch for predictions being replaced.
        write_text(self.path / PREDICTIONS, predictions.to_csv(index=False, lineterminator="\n"))
        self.note(fitting=fitting)
        self.seal(PREDICTIONS)

    def finish(self, scores: object, draw: Callable[[], tuple[Figure, Figure]]) -> None:
        """Write the scores, and the map and depth chart from `draw`, unless the folder has them."""
        names = self.record.results
        if not all(name in self.record.sha256 and (self.path / name).is_file() for name in names):
            write_text(self.path / SCORES, to_json(scores))
            for figure, name in zip(draw(), (MAP, DEPTH), strict=True):
                save_small(figure, self.path / name)
            self.seal(*names)
