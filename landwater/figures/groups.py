"""Replaced by `tables.score_tables`."""


def run_tables(run: object) -> list:
    return []
