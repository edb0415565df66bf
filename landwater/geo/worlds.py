"""The bodies that can be asked about."""

EARTH = "earth"
RADIUS_M = {EARTH: 6_371_000, "moon": 1_737_400, "mars": 3_396_190, "mercury": 2_439_400}
_TITLES = {EARTH: "the Earth", "moon": "the Moon"}


def world_title(world: str) -> str:
    """The world's name as a sentence has it."""
    return _TITLES.get(world, world.title())


def world_of_radius(radius_m: float) -> str | None:
    """The world whose radius this is, to within 3%."""
    return next(
        (name for name, known in RADIUS_M.items() if abs(radius_m / known - 1) < 0.03), None
    )
