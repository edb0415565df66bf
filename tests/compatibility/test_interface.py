"""A program written against a release keeps working: names may be added, and none may go."""

import json
from pathlib import Path

from tests.compatibility import interface

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())


def test_functions_keep_their_arguments_and_defaults():
    assert set(RELEASED["signatures"]) - set(interface.signatures()) == set()


def test_commands_keep_their_flags_and_defaults():
    assert set(RELEASED["flags"]) - set(interface.flags()) == set()


def test_json_keeps_its_keys(tiny, tmp_path):
    assert set(RELEASED["json_keys"]) - set(interface.json_keys(tiny(), tmp_path)) == set()
