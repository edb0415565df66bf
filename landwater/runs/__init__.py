"""The run folder: record, append, resume, read."""
