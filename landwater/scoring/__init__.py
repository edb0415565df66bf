"""Answers and truth to numbers: pure functions on arrays."""
