"""The parts of the report: what it is given, in Python, and its template, style and script."""
