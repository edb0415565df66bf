"""Maps, charts and the HTML page."""
