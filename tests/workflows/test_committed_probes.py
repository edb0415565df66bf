import json

import pytest

from landwater.base.settings import read_toml
from tests.support.running import ROOT

PROBES = sorted(path.parent for path in (ROOT / "runs").glob("*/probe.json"))


def test_the_demo_model_places_names_better_than_their_spelling(cli):
    committed = ROOT / "runs/smollm2-135m-probe"
    assert "all 7,342 of the packaged list" in cli("verify", committed).ok().out
    found = json.loads((committed / "scores.json").read_text())
    figures = [found[key] for key in ("r2", "r2_spelling", "r2_shuffled")]
    assert figures == pytest.approx([0.44, 0.32, 0], abs=0.03)


@pytest.mark.parametrize("folder", PROBES, ids=lambda folder: folder.name)
def test_each_has_the_config_that_repeats_it(folder):
    record = json.loads((folder / "probe.json").read_text())
    model, prompt = record["model"]["name"], record["inputs"]["prompt"]
    config = read_toml(ROOT / f"configs/probe-{model}.toml")
    assert config == {"model": model, "prompt": prompt, **record["fitting"]["method"]}
