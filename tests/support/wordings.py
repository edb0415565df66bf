"""Comparing a run of several wordings with a run of one."""

import pandas as pd


def assert_same_cells(together, wording, alone):
    """Every cell of `alone` is in `together`, as the same text."""
    whole, own = (
        pd.read_csv(run / "answers.csv", dtype=str, keep_default_na=False).set_index(["lat", "lon"])
        for run in (together, alone)
    )
    assert len(own) and whole[[f"{wording}:{name}" for name in own]].equals(
        own.add_prefix(f"{wording}:")
    )
