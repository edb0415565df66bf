"""The bodies that can be asked about."""

EARTH = "earth"
BODIES = ("moon", "mars", "mercury")
RADIUS_M = {EARTH: 6_371_000, "moon": 1_737_400, "mars": 3_396_190, "mercury": 2_439_400}
