"""Models that answer over the network: hosted services, and servers that speak as they do."""
