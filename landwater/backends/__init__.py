"""Models that answer requests. They know nothing of points, records or folders."""
