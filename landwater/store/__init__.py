"""Answers on disk: run folders, other people's files, and exports."""
