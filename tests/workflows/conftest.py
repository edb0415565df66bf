import pytest
from matplotlib.figure import Figure

from landwater.figures import maps


@pytest.fixture
def blank_maps(monkeypatch, tmp_path):
    """Drawing takes most of a small run's time, so a test's own runs get an empty map.png."""
    draw = maps.beside_truth

    def blank(run):
        is_own = tmp_path.resolve() in run.answers.folder.resolve().parents
        return Figure(figsize=(1, 1)) if is_own else draw(run)

    monkeypatch.setattr(maps, "beside_truth", blank)
