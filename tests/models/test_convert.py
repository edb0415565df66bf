import csv
from pathlib import Path

import pytest

from landwater.asking.prompts import Prompter
from landwater.backends.llama.runner import Runner
from landwater.base.hashing import file_sha256
from landwater.base.settings import Compute, PromptOptions
from landwater.geo.grid import Point
from landwater.models.convert import convert
from tests.support.asking import logp
from tests.support.questions import load_question

# The publisher's weights, run by Hugging Face transformers.
REFERENCE = Path(__file__).with_name("smollm2-135m-transformers.csv")


def test_an_f16_conversion_agrees_with_transformers(demo_files, tmp_path):
    convert(demo_files[1], tmp_path / "f16.gguf", "F16")
    runner = Runner(tmp_path / "f16.gguf", Compute())
    prompter = Prompter(runner.model, PromptOptions())
    rows, prompts = list(csv.DictReader(REFERENCE.read_text().splitlines())), []
    for row in rows:
        question = load_question("land-water", row["phrasing"])
        message = question.message_at(Point(lat=float(row["lat"]), lon=float(row["lon"])))
        prompts.append(prompter.tokens(message))
    land, water = logp(runner, prompts, "shared", prompter.describe(question).answers).T
    assert list(map(len, prompts)) == [int(row["prompt_tokens"]) for row in rows]
    expected = [float(row["logp_land"]) - float(row["logp_water"]) for row in rows]
    assert list(land - water) == pytest.approx(expected, abs=0.02)


def test_the_demo_converts_to_the_bytes_that_stored_runs_pin(demo_files, tmp_path):
    convert(demo_files[1], tmp_path / "m.gguf")
    assert file_sha256(tmp_path / "m.gguf") == (
        "9c5b607dac6b8689174a187c0b93b041516a979cf587a5c90ab2d7396f2e013b"
    )
