"""The checks of a probe that need neither the model nor the activations."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from landwater.audit.answers import AnswersAudit
from landwater.audit.checks import Audit, Check, Finding, mismatches
from landwater.base.options import PROBE_PROMPT
from landwater.errors import LandwaterError, brief
from landwater.probes.places import BUILTIN, places_sha256, read_places
from landwater.probes.results import Probe
from landwater.probes.splits import TEST, split
from landwater.probes.task_probe import TaskProbe, folds_of
from landwater.store.record import (
    PREDICTIONS,
    SCORES,
    SPOKEN,
    ProbeRecord,
    TaskProbeRecord,
    read_record,
)
from landwater.workflows.probe_scoring import open_task_probe

_REQUIRED = {"places", "best_layer", "r2", "median_km", "r2_spelling", "r2_shuffled", "layers"}


class ProbeAudit(Audit[ProbeRecord]):
    unused_options = ("sample", "truth")

    def data_checks(self) -> dict[str, Check]:
        return {"places": self._places, "split": self._split}

    @cached_property
    def probe(self) -> Probe:
        return Probe.open(self.folder)

    def _places(self) -> str:
        """An author could keep only the places that came out well."""
        inputs, places = self.record.inputs, self.probe.places
        if places_sha256(places) != inputs.places.sha256:
            raise LandwaterError(f"those in {PREDICTIONS} are not the recorded ones")
        whose = f"the author's {len(places):,}, from {inputs.places.name!r}; they are not checked"
        if inputs.places.builtin:
            packaged = read_places(BUILTIN)
            if not np.array_equal(packaged, places[packaged.columns]):
                raise LandwaterError(f"those in {PREDICTIONS} are not the packaged ones")
            whose = f"all {len(places):,} of the packaged list"
        custom = f"; the prompt is the author's own, {brief(repr(inputs.prompt), 160)}"
        return whose + custom * (inputs.prompt != PROBE_PROMPT)

    def _split(self) -> str:
        places, method = self.probe.places, self.probe.fitting.method
        if method.hold_out == "file" and self.record.inputs.places.builtin:
            raise LandwaterError("the packaged places have no split of their own")
        marked = places.assign(is_test=places["split"] == TEST)
        if (split(marked, method.hold_out, method.seed) != places["split"]).any():
            raise LandwaterError("it is not the recorded one, or a name is on both sides")
        how = f"{method.hold_out} drawn with seed {method.seed}"
        how = "the author's own" if method.hold_out == "file" else how
        return f"{how}; no name is on both sides"

    def check_scores(self) -> str:
        probe = self.probe
        self.require_scores(_REQUIRED, probe.scores)
        chosen = probe.fitting.layers[probe.scores["best_layer"] - 1]
        if any(mismatches(chosen.model_dump(exclude={"r2_train", "alpha"}), probe.scores)):
            raise LandwaterError(f"{PREDICTIONS} is not of the layer chosen on the training places")
        return (
            f"recomputed from {PREDICTIONS}, they equal {SCORES}. Those of the layers that were "
            "not chosen are as recorded; only --model checks them"
        )


class TaskProbeAudit(Audit[TaskProbeRecord]):
    unused_options = ("sample",)

    def findings(self) -> list[Finding]:
        """Those of the probe, then those of its spoken answers, which hold the self-check."""
        results = [each for each in super().findings() if each.check != "self-check"]
        try:
            spoken = self.spoken.findings()
        except LandwaterError as error:
            spoken = [Finding("answers", False, str(error))]
        return results + [replace(each, check=f"{SPOKEN} {each.check}") for each in spoken]

    def data_checks(self) -> dict[str, Check]:
        return {"folds": self._folds}

    @cached_property
    def spoken(self) -> AnswersAudit:
        return AnswersAudit(self.folder / SPOKEN, read_record(self.folder / SPOKEN), self.options)

    @cached_property
    def probe(self) -> TaskProbe:
        return open_task_probe(self.folder, self.options.truth)

    def _folds(self) -> str:
        probe, seed = self.probe, self.probe.fitting.seed
        if (folds_of(probe.truth, seed).fold + 1 != probe.predictions["fold"]).any():
            raise LandwaterError(f"those in {PREDICTIONS} are not the ones that seed {seed} deals")
        return f"whole tiles of {probe.truth.tiles.size_deg:g}°, dealt with seed {seed}"

    def check_scores(self) -> str:
        self.require_scores(["adds_to_coordinates", "intervals", "layers"], self.probe.scores)
        return (
            f"recomputed from {PREDICTIONS}, they equal {SCORES}. Only --model checks the fits "
            "themselves, and each layer's scores"
        )
